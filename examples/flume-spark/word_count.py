"""Keeps a file of a topic's word counts up to date: word_count.py BROKER TOPIC FILE."""

import sys
from pathlib import Path

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.functions import col, explode, split


def main(broker: str, topic: str, output: Path) -> None:
    def save(counts: DataFrame, _batch: int) -> None:
        # Renaming keeps a reader from seeing half a file.
        draft = output.with_suffix(".draft")
        lines = sorted(f"{word} {count}\n" for word, count in counts.collect())
        draft.write_text("".join(lines), encoding="utf-8")
        draft.replace(output)

    spark = SparkSession.builder.getOrCreate()
    records = (
        spark.readStream.format("kafka")
        .option("kafka.bootstrap.servers", broker)
        .option("subscribe", topic)
        .option("startingOffsets", "earliest")
        .load()
    )
    words = records.select(explode(split(col("value").cast("string"), " ")).alias("word"))
    counts = words.where(col("word") != "").groupBy("word").count()
    counts.writeStream.outputMode("complete").foreachBatch(save).start().awaitTermination()


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], Path(sys.argv[3]))
