//! An event-sourced bank on `kampa-storage`. The log is the only truth, and balances are replayed from it.
//!
//! Each event has an account as its key, and the change of its balance as its value.

use std::collections::BTreeMap;
use std::process::ExitCode;

use kampa_storage::{EventLog, NewRecord, ReadOnlyLog, Record, Store};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const USAGE: &str = "usage: bank FOLDER (deposit ACCOUNT AMOUNT | transfer FROM TO AMOUNT | balances | watch)";

struct Bank {
    events: EventLog,
    balances: BTreeMap<String, i64>,
}

impl Bank {
    fn open(folder: &str) -> Result<Self> {
        let mut bank = Self { events: Store::open(folder)?.log("events")?, balances: BTreeMap::new() };
        bank.replay(0)?;
        Ok(bank)
    }

    fn deposit(&mut self, account: &str, amount: u32) -> Result<()> {
        self.record(&[NewRecord::new(account, &format!("+{amount}"))])
    }

    fn transfer(&mut self, from: &str, to: &str, amount: u32) -> Result<()> {
        let balance = self.balances.get(from).copied().unwrap_or(0);
        if balance < amount.into() {
            return Err(format!("{from} has only {balance}").into());
        }
        self.record(&[NewRecord::new(from, &format!("-{amount}")), NewRecord::new(to, &format!("+{amount}"))])
    }

    /// One append holds all of a command's events, so a crash cannot keep half of a transfer.
    fn record(&mut self, events: &[NewRecord<'_>]) -> Result<()> {
        let offsets = self.events.append_all(events)?;
        self.events.commit()?;
        self.replay(offsets.start)
    }

    /// The only place where balances change, both at the start and after a command.
    fn replay(&mut self, from: u64) -> Result<()> {
        for record in self.events.read(from)? {
            let (account, change) = parse(&record?)?;
            *self.balances.entry(account).or_default() += change;
        }
        Ok(())
    }
}

fn parse(record: &Record) -> Result<(String, i64)> {
    let [account, change] = [record.key(), record.value()].map(|field| str::from_utf8(field.unwrap_or_default()));
    Ok((account?.to_owned(), change?.parse()?))
}

/// Prints every event, old and new. It takes no lock, so other processes go on with their commands.
fn watch(folder: &str) -> Result<()> {
    for record in ReadOnlyLog::open(format!("{folder}/events-0"))?.read(0)?.follow() {
        let (account, change) = parse(&record?)?;
        println!("{account} {change:+}");
    }
    Ok(())
}

fn run(arguments: &[&str]) -> Result<()> {
    let amount = |text: &str| text.parse().map_err(|_| format!("{text:?} is no amount; give a whole number"));
    match *arguments {
        [folder, "deposit", account, text] => Bank::open(folder)?.deposit(account, amount(text)?),
        [folder, "transfer", from, to, text] => Bank::open(folder)?.transfer(from, to, amount(text)?),
        [folder, "balances"] => {
            Bank::open(folder)?.balances.iter().for_each(|(account, balance)| println!("{account} {balance}"));
            Ok(())
        }
        [folder, "watch"] => watch(folder),
        _ => Err(USAGE.into()),
    }
}

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let Err(error) = run(&arguments.iter().map(String::as_str).collect::<Vec<_>>()) else { return ExitCode::SUCCESS };
    eprintln!("{error}");
    ExitCode::FAILURE
}
