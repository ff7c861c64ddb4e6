//! Files that define `__global` and its kin themselves, as numbered address spaces.
//!
//! Files written for a host target do that, each with its own numbers. On `spir64` the numbers mean
//! other spaces. So each number that a file gives to a keyword is compiled as that keyword's space.

/// The keywords that a file may define, without their underscores.
const KEYWORDS: [&str; 4] = ["global", "local", "constant", "private"];
/// The two spellings of the attribute.
const ATTRIBUTES: [&str; 2] = ["address_space", "__address_space__"];
/// The numbers that are compiled as themselves when no keyword has them.
const NUMBERS: std::ops::Range<u32> = 0..16;
/// An undeclared name, which clang's message then quotes.
const DETECTOR: &str = "__vcl_numbered_address_space";
/// Starts each line of [`probe`].
const PROBE: &str = "__vcl_probe_";

/// Arguments that make any numbered address space an error, which [`is_detected`] recognises.
pub fn detect() -> Vec<String> {
    ATTRIBUTES
        .map(|name| format!("-D{name}(...)={name}({DETECTOR})"))
        .into()
}

pub fn is_detected(log: &str) -> bool {
    log.contains(DETECTOR)
}

/// Text to preprocess after the source, to see what each keyword has become.
pub fn probe() -> String {
    KEYWORDS
        .map(|keyword| format!("\n{PROBE}{keyword} __{keyword} {keyword}\n"))
        .concat()
}

/// Arguments that turn numbers into spaces, given the preprocessed [`probe`].
pub fn translate(preprocessed: &str) -> Vec<String> {
    let mut spaces: Vec<_> = preprocessed.lines().filter_map(numbered_keyword).collect();
    if spaces.is_empty() {
        return Vec::new();
    }
    spaces.extend(NUMBERS.map(|number| (number, format!("address_space({number})"))));
    let attributes = ATTRIBUTES.map(|name| format!("-D{name}(number)=__vcl_space(number)"));
    // Of two definitions of a macro the later holds, so the keywords' come last.
    let numbers = spaces
        .iter()
        .rev()
        .map(|(number, space)| format!("-D__vcl_space_{number}={space}"));
    let paste = "-D__vcl_space(number)=__vcl_space_##number".to_owned();
    attributes
        .into_iter()
        .chain([paste])
        .chain(numbers)
        .collect()
}

/// The number on one line of the probe, and clang's attribute for that line's keyword.
fn numbered_keyword(line: &str) -> Option<(u32, String)> {
    let (keyword, expansion) = line.trim().strip_prefix(PROBE)?.split_once(' ')?;
    let (_, argument) = expansion.split_once("address_space")?.1.split_once('(')?;
    let number = argument.split_once(')')?.0.trim().parse().ok()?;
    Some((number, format!("opencl_{keyword}")))
}
