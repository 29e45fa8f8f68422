//! The report as JUnit XML: a suite for the library, and a case for each scenario.

use std::io::{Result, Write};

use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};

use super::output_of;
use crate::outside::{Outcome, Trial, Verdict};

/// XML 1.0 has no way to write the others.
fn legal(text: &str) -> String {
    let is_illegal = |c| matches!(c, ..' ' | '\u{fffe}' | '\u{ffff}') && !"\t\n\r".contains(c);
    text.replace(is_illegal, "\u{fffd}")
}

pub fn write(trial: &Trial, out: impl Write) -> Result<()> {
    let library = legal(&trial.plugin.path.file_name().unwrap_or_default().to_string_lossy());
    let mut xml = Writer::new_with_indent(out, b' ', 2);
    xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    xml.create_element("testsuites").write_inner_content(|xml| {
        let suite = xml.create_element("testsuite").with_attributes([
            ("name", library.as_str()),
            ("tests", &trial.outcomes.len().to_string()),
            ("failures", &trial.count(Verdict::Failed).to_string()),
            ("errors", "0"),
            ("skipped", &trial.count(Verdict::Skipped).to_string()),
        ]);
        suite
            .write_inner_content(|xml| trial.outcomes.iter().try_for_each(|it| case(xml, &library, it)))
            .map(drop)
    })?;
    writeln!(xml.get_mut())
}

fn case(xml: &mut Writer<impl Write>, library: &str, outcome: &Outcome) -> Result<()> {
    let seconds = format!("{:.3}", outcome.time.as_secs_f64());
    let attributes = [("name", outcome.scenario.name), ("classname", library), ("time", &seconds)];
    let (finding, output) = (legal(&outcome.finding), legal(&output_of(outcome)));
    let message = ("message", finding.as_str());
    xml.create_element("testcase").with_attributes(attributes).write_inner_content(|xml| {
        if let Some(fault) = outcome.fault {
            let failure = xml.create_element("failure").with_attributes([("type", fault.id), message]);
            failure
                .write_text_content(BytesText::new(&format!("{}\nCure: {}", fault.meaning, fault.cure)))?;
        } else if outcome.verdict == Verdict::Skipped {
            xml.create_element("skipped").with_attribute(message).write_empty()?;
        }
        xml.create_element("system-out").write_text_content(BytesText::new(&output)).map(drop)
    })?;
    Ok(())
}
