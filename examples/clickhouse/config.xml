<!-- One port, on loopback. Paths are relative to the folder that the server starts in. -->
<yandex>
  <listen_host>127.0.0.1</listen_host>
  <tcp_port from_env="CLICKHOUSE_PORT"/>
  <path>./clickhouse/</path>
  <logger>
    <level>information</level>
    <console>1</console>
  </logger>
  <mark_cache_size>5368709120</mark_cache_size>

  <!-- For librdkafka. Without it, a new group skips the records that are there already. -->
  <kafka>
    <auto_offset_reset>earliest</auto_offset_reset>
  </kafka>

  <users_config>config.xml</users_config>
  <profiles>
    <default>
      <!-- Rows from Kafka otherwise wait 7.5 s for a block to fill. -->
      <stream_flush_interval_ms>500</stream_flush_interval_ms>
    </default>
  </profiles>
  <users>
    <default>
      <password/>
      <networks>
        <ip>127.0.0.1</ip>
      </networks>
      <profile>default</profile>
      <quota>default</quota>
    </default>
  </users>
  <quotas>
    <default/>
  </quotas>
</yandex>
