# Three nodes, which this machine reaches at localhost:9092 to 9094, and other containers at kampa1:19092 and its like.
#
# Untested in containers. Its command lines have been run as three plain processes.

name: kampa

x-node: &node
  build:
    context: ../../..
    dockerfile: crates/kampa/dist/Containerfile
  configs: [server.properties]
  restart: on-failure

services:
  kampa1:
    <<: *node
    hostname: kampa1
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["data1:/var/lib/kampa"]
    command:
      - serve
      - /server.properties
      - --override=node.id=1
      - --override=listeners=INTERNAL://kampa1:19092,CONTROLLER://kampa1:19093,HOST://:9092
      - --override=advertised.listeners=INTERNAL://kampa1:19092,HOST://localhost:9092

  kampa2:
    <<: *node
    hostname: kampa2
    ports: ["127.0.0.1:9093:9093"]
    volumes: ["data2:/var/lib/kampa"]
    command:
      - serve
      - /server.properties
      - --override=node.id=2
      - --override=listeners=INTERNAL://kampa2:19092,CONTROLLER://kampa2:19093,HOST://:9093
      - --override=advertised.listeners=INTERNAL://kampa2:19092,HOST://localhost:9093

  kampa3:
    <<: *node
    hostname: kampa3
    ports: ["127.0.0.1:9094:9094"]
    volumes: ["data3:/var/lib/kampa"]
    command:
      - serve
      - /server.properties
      - --override=node.id=3
      - --override=listeners=INTERNAL://kampa3:19092,CONTROLLER://kampa3:19093,HOST://:9094
      - --override=advertised.listeners=INTERNAL://kampa3:19092,HOST://localhost:9094

configs:
  server.properties:
    content: |
      process.roles=broker,controller
      controller.quorum.voters=1@kampa1:19093,2@kampa2:19093,3@kampa3:19093
      controller.listener.names=CONTROLLER
      inter.broker.listener.name=INTERNAL
      listener.security.protocol.map=INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT,HOST:PLAINTEXT
      default.replication.factor=3

volumes:
  data1:
  data2:
  data3:
