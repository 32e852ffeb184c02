//! Each contender's command-line tools, against its own broker.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use kampa_harness::{Kafka, Server, output_of};

use crate::figures::{Figures, median};
use crate::race::Contender;
use crate::system::seconds_of;

/// Lines of 100 bytes that make 1 GB.
const LINES: u64 = 10_000_000;

/// The last release whose file connectors are published as an artifact.
const CONNECT_RELEASE: &str = "3.9.1";

const COPY_PATIENCE: Duration = Duration::from_secs(600);

pub(crate) fn measure(contender: &Contender, kafka: &Kafka, broker: &Server, figures: &mut Figures) {
    let (address, input, count) = (broker.address(), broker.folder().join("input"), LINES.to_string());
    let tool = |subcommand: &str, class: &str| {
        let mut command = match contender {
            Contender::Kampa(binary) => subcommand_of(binary, subcommand),
            Contender::Kafka => with_full_compiler(kafka.class(&format!("org.apache.kafka.tools.{class}"))),
        };
        command.args(["--bootstrap-server", &address]);
        command
    };
    figures.record("call/seconds", median([(); 5].map(|()| time(tool("topics", "TopicCommand").arg("--list")))));

    write_lines(&input);
    let lines = || File::open(&input).expect("the input has been written");
    let produce = time(tool("console-producer", "ConsoleProducer").args(["--topic", "lines"]).stdin(lines()));
    figures.record("produce/seconds", produce);
    let all = ["--topic", "lines", "--from-beginning", "--max-messages", &count];
    figures.record("consume/seconds", time(tool("console-consumer", "consumer.ConsoleConsumer").args(all)));
    if let Contender::Kampa(_) = contender {
        let kcat =
            |arguments: &[&str]| time(Command::new("kcat").args(["-b", &address]).args(arguments).stdin(lines()));
        figures.record("produce/kcat", kcat(&["-P", "-t", "kcat"]));
        figures.record("consume/kcat", kcat(&["-C", "-t", "lines", "-c", &count]));
    }
    figures.record("connect/seconds", copy_through_connect(contender, broker, &input));
}

fn copy_through_connect(contender: &Contender, broker: &Server, input: &Path) -> f64 {
    let converter = "org.apache.kafka.connect.json.JsonConverter";
    let worker = format!(
        "bootstrap.servers={}\nkey.converter={converter}\nvalue.converter={converter}\n\
         offset.storage.file.filename=offsets\nlisteners=http://127.0.0.1:0",
        broker.address()
    );
    let files = [
        ("worker.properties", worker.as_str()),
        ("source.properties", "name=source\nconnector.class=FileStreamSource\nfile=input\ntopic=copied"),
        ("sink.properties", "name=sink\nconnector.class=FileStreamSink\nfile=output\ntopics=copied"),
    ];
    let mut command = match contender {
        Contender::Kampa(binary) => subcommand_of(binary, "connect-standalone"),
        Contender::Kafka => {
            with_full_compiler(Kafka::install(CONNECT_RELEASE).class("org.apache.kafka.connect.cli.ConnectStandalone"))
        }
    };
    for (name, text) in files {
        fs::write(broker.folder().join(name), text).expect("the folder is writable");
        command.arg(name);
    }
    let (output, size) = (broker.folder().join("output"), |path: &Path| fs::metadata(path).map_or(0, |it| it.len()));
    let mut worker = command.current_dir(broker.folder()).stderr(Stdio::null()).spawn().expect("the worker starts");
    let started = Instant::now();
    while size(&output) < size(input) {
        assert!(matches!(worker.try_wait(), Ok(None)), "the worker has ended");
        assert!(started.elapsed() < COPY_PATIENCE, "the copy has stalled");
        sleep(Duration::from_millis(20));
    }
    let seconds = started.elapsed().as_secs_f64();
    worker.kill().and_then(|()| worker.wait()).expect("the worker is our child");
    output_of(Command::new("cmp").arg(input).arg(output));
    seconds
}

fn subcommand_of(binary: &Path, subcommand: &str) -> Command {
    let mut command = Command::new(binary);
    command.arg(subcommand);
    command
}

/// As in Kafka's scripts. The tests' default favours a quick start instead.
fn with_full_compiler(mut java: Command) -> Command {
    java.env("KAFKA_HEAP_OPTS", "-Xmx512M");
    java
}

fn time(command: &mut Command) -> f64 {
    rustix::fs::sync();
    seconds_of(|| drop(output_of(command.stdout(Stdio::null()))))
}

fn write_lines(path: &Path) {
    let mut file = BufWriter::new(File::create(path).expect("the folder is writable"));
    (0..LINES)
        .try_for_each(|number| writeln!(file, "{number:.>99}"))
        .and_then(|()| file.flush())
        .expect("there is room");
}
