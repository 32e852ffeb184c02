#!/bin/bash
# Installs a release of Apache Kafka from its Maven artifacts into a folder, once: install-kafka.sh VERSION FOLDER
#
# FOLDER/run CLASS [ARGUMENT]... then runs one of its classes, and takes KAFKA_HEAP_OPTS and CLASSPATH.
set -euo pipefail
version=$1 home=$2
mkdir -p "$home"
exec 9>"$home/.lock"
flock 9
[[ -x $home/run ]] && exit

kafka=org.apache.kafka
case $version in
  4.*) artifacts=("$kafka:kafka_2.13:$version" "$kafka:kafka-tools:$version" org.slf4j:slf4j-simple:1.7.36) ;;
  3.9.*) artifacts=("$kafka:connect-"{runtime,file,json}":$version" org.slf4j:slf4j-simple:1.7.36) ;;
  2.1.*) artifacts=("$kafka:kafka_2.11:$version" org.slf4j:slf4j-log4j12:1.7.25) ;;
  0.11.*) artifacts=("$kafka:kafka_2.12:$version" javax.xml.bind:jaxb-api:2.3.1) ;;
  *) echo "install-kafka.sh: no recipe for Kafka $version" >&2; exit 2 ;;
esac

{
  echo '<project><modelVersion>4.0.0</modelVersion><groupId>x</groupId><artifactId>x</artifactId><version>1</version>'
  echo '<dependencies>'
  for artifact in "${artifacts[@]}"; do
    IFS=: read -r g a v <<<"$artifact"
    echo "<dependency><groupId>$g</groupId><artifactId>$a</artifactId><version>$v</version></dependency>"
  done
  echo '</dependencies></project>'
} >"$home/pom.xml"
mvn -q -B -f "$home/pom.xml" org.apache.maven.plugins:maven-dependency-plugin:3.11.0:copy-dependencies \
  -DoutputDirectory=libs >&2

cat >"$home/log4j.properties" <<'END'
log4j.rootLogger=WARN, err
log4j.appender.err=org.apache.log4j.ConsoleAppender
log4j.appender.err.Target=System.err
log4j.appender.err.layout=org.apache.log4j.SimpleLayout
END

# The collector's options are those of Kafka's own start script.
cat >"$home/run.new" <<'END'
#!/bin/bash
home=$(dirname "$0")
exec "${JAVA_HOME:+$JAVA_HOME/bin/}java" ${KAFKA_HEAP_OPTS:--Xmx512M -XX:TieredStopAtLevel=1} -XX:+UseG1GC \
  -XX:MaxGCPauseMillis=20 -XX:InitiatingHeapOccupancyPercent=35 -XX:+ExplicitGCInvokesConcurrent -XX:MaxInlineLevel=15 \
  -Dfile.encoding=UTF-8 -Dorg.slf4j.simpleLogger.defaultLogLevel=warn \
  -Dlog4j.configuration="file:$home/log4j.properties" -cp "$home/libs/*${CLASSPATH:+:$CLASSPATH}" "$@"
END
chmod +x "$home/run.new"
mv "$home/run.new" "$home/run"
