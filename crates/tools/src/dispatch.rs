//! From a command line to a tool, and from its outcome to an exit status.

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use clap::{Arg, Command};
use kampa_config::nearest;

use crate::catalog::{RETIRED, TOOLS};
use crate::records::simple_name;
use crate::tool::Entry;
use crate::{Call, Error, Result, failure, misuse};

const RUN_CLASS: &str = "run-class";

/// The most slips of the finger between a class and the one that was meant. At more, Kafka's other tools would match.
const SLIPS_MAX: usize = 3;

/// The hyphen, the non-breaking one, the en and em dashes, the minus sign and the full-width hyphen.
const TYPESET_DASHES: [char; 6] = ['\u{2010}', '\u{2011}', '\u{2013}', '\u{2014}', '\u{2212}', '\u{ff0d}'];

/// Runs a command line, whose first word is the program. A link named for one of Kafka's scripts is that script.
pub fn run(words: impl IntoIterator<Item = OsString>) -> ExitCode {
    dispatch(&Vec::from_iter(words)).map_or_else(Error::report, |()| ExitCode::SUCCESS)
}

/// The whole tree of subcommands. Only help and completions need it, so a tool's start does not pay for it.
pub(crate) fn root() -> Command {
    let run_class = Command::new(RUN_CLASS)
        .about("Run a tool by the name of its Java class, as kafka-run-class does")
        .arg(Arg::new("CLASS").required(true).help("Such as kafka.admin.TopicCommand"))
        .arg(Arg::new("ARGUMENTS").num_args(0..).help("The tool's own"));
    Command::new("kampa")
        .version(env!("CARGO_PKG_VERSION"))
        .about("Apache Kafka rebuilt in Rust, as one small binary")
        .subcommands(TOOLS.iter().map(Entry::command))
        .subcommand(run_class)
        .subcommand_required(true)
        .arg_required_else_help(true)
}

fn dispatch(words: &[OsString]) -> Result {
    let word = |index: usize| words.get(index).and_then(|word| word.to_str()).unwrap_or_default();
    let program = Path::new(word(0)).file_stem().and_then(|name| name.to_str()).unwrap_or_default();
    if let Some(tool) = TOOLS.iter().find(|tool| tool.scripts.contains(&program)) {
        start(tool, Call::Class(tool.classes[0]), &words[1..])
    } else if let Some(tool) = TOOLS.iter().find(|tool| tool.name == word(1)) {
        start(tool, Call::Subcommand, &words[2..])
    } else if word(1) == RUN_CLASS && !matches!(word(2), "" | "-h" | "--help") {
        run_class(&words[2..])
    } else {
        root().try_get_matches_from(words)?;
        Ok(())
    }
}

/// Kafka's script takes options for the JVM ahead of the class. Of those only `-daemon` means anything here.
fn run_class(mut words: &[OsString]) -> Result {
    let mut arguments = Vec::new();
    let wanted = loop {
        words = match words {
            [option, _, rest @ ..] if option == "-name" => rest,
            [option, rest @ ..] if option == "-loggc" => rest,
            [option, rest @ ..] if option == "-daemon" => {
                arguments.push(option.clone());
                rest
            }
            [class, rest @ ..] => {
                arguments.extend_from_slice(rest);
                break class.to_string_lossy();
            }
            [] => return Err(failure!("no class is named; add one, such as kafka.admin.TopicCommand")),
        };
    };
    let known = || TOOLS.iter().flat_map(|tool| tool.classes.iter().map(move |&class| (tool, class)));
    if let Some((tool, class)) = known().find(|&(_, class)| class == wanted) {
        return start(tool, Call::Class(class), &arguments);
    }
    let name = simple_name(&wanted);
    if let Some((_, cure)) = RETIRED.iter().find(|(names, _)| names.contains(&name)) {
        return Err(failure!("Kafka has removed {wanted}, and Kampa lacks it too; {cure}"));
    }
    let meant = nearest(name, known().map(|(_, class)| simple_name(class))).filter(|meant| meant.slips <= SLIPS_MAX);
    Err(match meant.and_then(|meant| known().find(|&(_, class)| simple_name(class) == meant.name)) {
        Some((_, class)) => failure!("there is no class {wanted}; did you mean {class}?"),
        None => failure!("there is no class {wanted}; Kampa runs no Java, and `kampa --help` lists its tools"),
    })
}

fn start(tool: &Entry, call: Call, arguments: &[OsString]) -> Result {
    let name = match (call, tool.scripts.first()) {
        (Call::Subcommand, _) => format!("kampa {}", tool.name),
        (Call::Class(_), Some(script)) => format!("{script}.sh"),
        (Call::Class(class), None) => format!("kafka-run-class.sh {class}"),
    };
    let command = tool.command().no_binary_name(true).bin_name(name).display_name("kampa");
    arguments.iter().try_for_each(|argument| check_dashes(argument, &command))?;
    let arguments = Vec::from_iter(arguments.iter().map(|argument| with_two_dashes(argument, &command)));
    (tool.run)(&command.try_get_matches_from(arguments)?, &call)
}

/// Kafka's parser takes `-topic` for `--topic`, and guides rely on it.
fn with_two_dashes(argument: &OsString, command: &Command) -> OsString {
    let name = argument.to_str().and_then(|text| text.strip_prefix('-')).filter(|name| has_option(command, name));
    name.map_or_else(|| argument.clone(), |name| format!("--{name}").into())
}

/// Web pages turn `--` into a dash that looks much the same in a terminal.
fn check_dashes(argument: &OsString, command: &Command) -> Result {
    let typed = argument.to_str().and_then(|text| text.split('=').next()).unwrap_or_default();
    let plain = typed.replace(TYPESET_DASHES, "-");
    let name = plain.trim_start_matches('-');
    let is_option = || command.get_subcommands().chain([command]).any(|command| has_option(command, name));
    if plain != typed && plain != name && is_option() {
        return Err(misuse!("{typed} has a typeset dash, as text copied from a web page does; type it as --{name}"));
    }
    Ok(())
}

fn has_option(command: &Command, name: &str) -> bool {
    let has_alias = |option: &Arg| option.get_all_aliases().is_some_and(|aliases| aliases.contains(&name));
    command.get_arguments().any(|option| option.get_long() == Some(name) || has_alias(option))
}
