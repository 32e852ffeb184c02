// The command line of src/driver.rs, on KafkaJS.

import console from "node:console";
import process from "node:process";
import { text } from "node:stream/consumers";

import kafkajs from "kafkajs";

const { CompressionTypes, Kafka, Partitioners, logLevel } = kafkajs;
const NULL = "NULL";
const CODECS = { none: CompressionTypes.None, gzip: CompressionTypes.GZIP };

async function produce(kafka, topic, codecs, headerList) {
  const headers = Object.fromEntries(headerList.split(",").map((header) => header.split("=")));
  const lines = (await text(process.stdin)).trimEnd().split("\n");
  const records = lines.map((line) => line.split("\t").map((field) => (field === NULL ? null : field)));
  for (const [partition, codec] of codecs.split(",").entries()) {
    const producer = kafka.producer({ idempotent: true, createPartitioner: Partitioners.DefaultPartitioner });
    await producer.connect();
    const messages = records.map(([key, value]) => ({ partition, key, value, headers }));
    await producer.send({ topic, compression: CODECS[codec], messages });
    await producer.disconnect();
  }
}

async function consume(kafka, topic, groupId, count) {
  // Disconnecting waits for the fetch that is under way.
  const consumer = kafka.consumer({ groupId, maxWaitTimeInMs: 100 });
  await consumer.connect();
  await consumer.subscribe({ topic, fromBeginning: true });
  const positions = new Map();
  let remaining = Number(count);
  await new Promise((resolve, reject) => {
    const eachMessage = async ({ partition, message: { offset, headers, key, value } }) => {
      const listed = Object.entries(headers).map((header) => header.join("="));
      console.log([partition, offset, listed.join(","), key ?? NULL, value ?? NULL].join("\t"));
      positions.set(partition, { topic, partition, offset: String(Number(offset) + 1) });
      if (--remaining === 0) resolve();
    };
    consumer.on(consumer.events.CRASH, (event) => reject(event.payload.error));
    consumer.run({ autoCommit: false, eachMessage }).catch(reject);
  });
  await consumer.commitOffsets([...positions.values()]);
  await consumer.disconnect();
}

// The library's own logger writes warnings among the records, on the standard output.
const logCreator = () => (entry) => console.error(entry.log);
const [action, address, ...rest] = process.argv.slice(2);
await { produce, consume }[action](new Kafka({ brokers: [address], logLevel: logLevel.WARN, logCreator }), ...rest);
