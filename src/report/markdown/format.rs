//! Markdown in which text stays text, and which stays within a size.

use crate::model::text::{one_line, printable};

const TEXT_LIMIT: usize = 200;

/// Leaves out the empty ones.
pub fn paragraphs(all: impl IntoIterator<Item = String>) -> String {
    all.into_iter().filter(|paragraph| !paragraph.is_empty()).collect::<Vec<_>>().join("\n\n")
}

/// Nothing, if the body is empty.
pub fn section(title: &str, body: String) -> String {
    if body.is_empty() { body } else { format!("### {title}\n\n{body}") }
}

pub fn table(head: &[&str], rows: impl IntoIterator<Item = Vec<String>>, max_bytes: usize) -> String {
    let row = |cells: Vec<String>| format!("| {} |", cells.join(" | "));
    let mut all = vec![format!("| {} |", head.join(" | ")), row(vec!["---".to_owned(); head.len()])];
    all.extend(rows.into_iter().map(row));
    if all.len() == 2 { String::new() } else { lines(all, max_bytes) }
}

pub fn bullets(all: impl IntoIterator<Item = String>, max_bytes: usize) -> String {
    lines(all.into_iter().map(|text| format!("- {text}")), max_bytes)
}

/// As many as fit.
pub fn lines(all: impl IntoIterator<Item = String>, max_bytes: usize) -> String {
    let mut bytes = 0;
    let (shown, rest): (Vec<_>, Vec<_>) = all.into_iter().partition(|line| {
        bytes += line.len() + 1;
        bytes <= max_bytes
    });
    let more = if rest.is_empty() { String::new() } else { format!("\n\nAnd {} more.", rest.len()) };
    shown.join("\n") + &more
}

/// Only a code span also keeps GitHub from making links, mentions and emoji out of text.
pub fn code(text: &str) -> String {
    let text = one_line(text, TEXT_LIMIT);
    let fence = "`".repeat(1 + longest_run_of_backticks(&text));
    let pad = if text.is_empty() || text.contains('`') { " " } else { "" };
    format!("{fence}{pad}{text}{pad}{fence}")
}

/// A bar ends a cell even inside a code span.
pub fn cell(text: &str) -> String {
    code(text).replace('|', r"\|")
}

pub fn fenced(language: &str, text: &str) -> String {
    let text = printable(text);
    let fence = "`".repeat(3.max(1 + longest_run_of_backticks(&text)));
    format!("{fence}{language}\n{text}\n{fence}")
}

fn longest_run_of_backticks(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use pulldown_cmark::{Event, Options, Parser};

    use super::*;

    #[test]
    fn a_cell_reads_back_as_the_text_that_went_in() {
        for text in ["a | b", r"a \| b", "`a` ``b``", "<img src=x> **b** [c](d) @e", r"ends with \", "# đủ dài"] {
            let table = table(&["Case"], [vec![cell(text)]], 1000);
            let spans = Parser::new_ext(&table, Options::ENABLE_TABLES).filter_map(|event| match event {
                Event::Code(code) => Some(code.into_string()),
                _ => None,
            });
            assert_eq!(spans.collect::<Vec<_>>(), [text]);
        }
    }

    #[test]
    fn a_block_cannot_be_closed_from_inside() {
        let block = fenced("diff", " ```\n<img src=x>");
        let texts =
            Parser::new(&block).filter_map(|event| if let Event::Text(text) = event { Some(text) } else { None });
        assert_eq!(texts.map(|text| text.into_string()).collect::<String>(), " ```\n<img src=x>\n");
    }

    #[test]
    fn a_long_list_says_how_much_it_leaves_out() {
        assert!(lines((0..300).map(|_| "x".repeat(99)), 28_000).ends_with("And 20 more."));
    }
}
