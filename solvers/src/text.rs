//! Renames what statements mention, so that several authors' statements can form one program.

/// Words of the language that may stand with no bracket after them.
const KEYWORDS: [&str; 20] = [
    "let", "mut", "for", "in", "if", "break", "as", "fn", "macro", "true", "false", "bool", "f16",
    "bf16", "f32", "f64", "i32", "u32", "i64", "u64",
];

fn is_in_word(letter: char) -> bool {
    letter == '_'
        || letter.is_ascii_alphanumeric()
        || !(letter.is_ascii() || letter.is_whitespace())
}

/// The same statements with no comments, and with each name of a value or of a function that they define replaced.
pub(crate) fn rename(text: &str, new_name: impl Fn(&str) -> String) -> String {
    let (mut renamed, mut rest) = (String::new(), text);
    let (mut defined, mut previous) = (Vec::new(), "");
    while let Some(first) = rest.chars().next() {
        if let Some(end) = [("//", "\n"), ("/*", "*/")]
            .iter()
            .find_map(|&(start, end)| rest.starts_with(start).then_some(end))
        {
            rest = rest[2..].split_once(end).map_or("", |(_, after)| after);
            renamed.push('\n');
            continue;
        }
        let len = rest
            .find(|letter| !is_in_word(letter))
            .unwrap_or(rest.len());
        let (token, after) = rest.split_at(len.max(first.len_utf8()));
        let is_name = len > 0 && !first.is_ascii_digit() && !KEYWORDS.contains(&token);
        if len > 0 && std::mem::replace(&mut previous, token) == "fn" {
            defined.push(token);
        }
        match is_name && (defined.contains(&token) || !after.trim_start().starts_with('(')) {
            true => renamed += &new_name(token),
            false => renamed += token,
        }
        rest = after;
    }
    renamed
}

/// The name that a target is, or is a view of.
pub(crate) fn whole(target: &str) -> &str {
    target.split_once('[').map_or(target, |(name, _)| name)
}

/// The target, the function and the arguments of a line of the form `target = function(arguments);`.
pub(crate) fn call(line: &str) -> Option<(&str, &str, &str)> {
    let (target, value) = line.trim().strip_suffix(");")?.split_once(" = ")?;
    let (function, arguments) = value.split_once('(')?;
    let is_word = |word: &str| word.chars().all(is_in_word);
    (is_word(whole(target)) && is_word(function)).then_some((target, function, arguments))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_names_of_values_change() {
        let text = "let mut é = 1e-3f32 * x[1..n].t() /* x */; y = exp (é as f64) // y";
        let expected = "let mut _é = 1e-3f32 * _x[1.._n].t() \n; _y = exp (_é as f64) \n";
        assert_eq!(rename(text, |name| format!("_{name}")), expected);
    }

    #[test]
    fn an_author_s_functions_hide_nobody_else_s() {
        let text = "macro a { fn dot(v) { sqrt(v) } } y = a!(dot(x))";
        let expected = "macro _a { fn _dot(_v) { sqrt(_v) } } _y = _a!(_dot(_x))";
        assert_eq!(rename(text, |name| format!("_{name}")), expected);
    }
}
