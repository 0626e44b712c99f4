//! `hermes-shim rules`

use std::io::Write;

use anyhow::bail;
use hermes_shim_rules::{Judge, Policy, Profile, Rule};

use crate::base::paths::Paths;
use crate::base::text::{announce, escape};
use crate::session::world;

#[derive(clap::Args)]
pub struct Args {
    /// A rule to explain, or a group such as `git` to list; or `test` to run every rule's examples
    #[arg(value_name = "ID|test")]
    id: Option<String>,
    /// Print the built-in rules as a Markdown page
    #[arg(long, conflicts_with = "id")]
    markdown: bool,
}

pub fn run(args: &Args) -> anyhow::Result<u8> {
    let mut out = std::io::stdout().lock();
    if args.markdown {
        return Ok(markdown(&mut out, Judge::new(Policy::default()).rules()).map(|()| 0)?);
    }
    let paths = Paths::from_env();
    let workspace = world::scene(&paths).workspace;
    let packs = world::load_packs(&paths, workspace.as_deref())?;
    for warning in &world::pack_warnings(&paths, workspace.as_deref(), &packs) {
        announce(warning);
    }
    let judge = Judge::new(Policy { packs, ..Policy::default() });
    let wanted = args.id.as_deref().unwrap_or_default();
    if wanted == "test" {
        return Ok(test(&mut out, &judge)?);
    }
    if let Some(rule) = judge.rule(wanted) {
        return Ok(explain(&mut out, rule).map(|()| 0)?);
    }
    let mut rules = judge.rules();
    rules.retain(|rule| rule.id.starts_with(wanted));
    if rules.is_empty() {
        bail!("there is no rule `{wanted}`; `hermes-shim rules` lists them all");
    }
    let width = rules.iter().map(|rule| rule.id.len()).max().unwrap_or(0);
    for rule in rules {
        writeln!(
            out,
            "{:width$}  {:5}  {}",
            rule.id,
            rule.verdict.name(),
            escape(&rule.description)
        )?;
    }
    Ok(0)
}

fn verdict(rule: &Rule) -> String {
    let strict = if rule.profile == Profile::Strict { ", in the strict profile" } else { "" };
    format!(
        "{}{strict}{}",
        rule.verdict.name(),
        if rule.in_session { ", in a session" } else { "" }
    )
}

fn explain(out: &mut impl Write, rule: &Rule) -> std::io::Result<()> {
    writeln!(out, "{}: {}", rule.id, escape(&rule.description))?;
    let sections = [
        ("verdict", vec![verdict(rule)]),
        ("instead", vec![rule.alternative.clone()]),
        ("pack", vec![rule.pack.clone()]),
        ("match", rule.patterns.iter().map(|pattern| pattern.written.clone()).collect()),
        ("unless", rule.unless.iter().map(|pattern| pattern.written.clone()).collect()),
        ("paths", rule.paths.clone()),
        ("catches", rule.catches.clone()),
        ("passes", rule.passes.clone()),
    ];
    for (heading, lines) in sections {
        for (index, line) in lines.iter().enumerate() {
            writeln!(out, "  {:8} {}", if index == 0 { heading } else { "" }, escape(line))?;
        }
    }
    Ok(())
}

fn test(out: &mut impl Write, judge: &Judge) -> std::io::Result<u8> {
    let wrong = judge.wrong_examples();
    for example in &wrong {
        let fault = if example.should_match { "does not catch" } else { "does not pass" };
        let pack = judge.rule(&example.rule).map_or("", |rule| &rule.pack);
        writeln!(out, "{} ({}) {fault}: {}", example.rule, escape(pack), escape(&example.command))?;
    }
    let rules = judge.rules();
    let examples: usize = rules.iter().map(|rule| rule.catches.len() + rule.passes.len()).sum();
    writeln!(out, "{} rules, {examples} examples, {} wrong", rules.len(), wrong.len())?;
    Ok(u8::from(!wrong.is_empty()))
}

fn markdown(out: &mut impl Write, mut rules: Vec<&Rule>) -> std::io::Result<()> {
    writeln!(
        out,
        "# Rules\n\n\
         `hermes-shim rules --markdown` makes this page from `rules/packs/`. `hermes-shim rules ID` shows a\n\
         rule's patterns and all of its examples. [Writing rules](writing-rules.md) says how commands are\n\
         judged, and how to add your own."
    )?;
    rules.sort_by_key(|rule| &rule.pack);
    for pack in rules.chunk_by(|a, b| a.pack == b.pack) {
        writeln!(out, "\n## {}\n", pack[0].pack)?;
        writeln!(
            out,
            "| Rule | Verdict | What it stops | Example | Instead |\n|---|---|---|---|---|"
        )?;
        for rule in pack {
            let fits = |example: &&String| !example.contains('`') && escape(example) == **example;
            let example =
                rule.catches.iter().find(fits).map_or(String::new(), |text| format!("`{text}`"));
            let cells = [
                &format!("`{}`", rule.id),
                &verdict(rule),
                &rule.description,
                &example,
                &rule.alternative,
            ];
            writeln!(out, "| {} |", cells.map(|cell| cell.replace('|', "\\|")).join(" | "))?;
        }
    }
    Ok(())
}
