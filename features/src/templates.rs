//! Finds the kernel templates in CUDA source. One that nothing instantiates leaves no trace in the
//! compiled code, so the text is all that can tell of it.

/// Words that take parentheses in a kernel's heading, and are not its name.
const NOT_NAMES: [&str; 7] = [
    "__launch_bounds__",
    "__attribute__",
    "__cluster_dims__",
    "__maxnreg__",
    "decltype",
    "noexcept",
    "sizeof",
];

/// The names of the `__global__` function templates that `source` defines, without namespaces.
/// Macros are not expanded, and includes are not read.
///
/// ```
/// let source = "template <class T, int N> __global__ void scale(T* x) { x[0] *= N; }";
/// assert_eq!(vcl_features::kernel_templates(source), ["scale"]);
/// ```
pub fn kernel_templates(source: &str) -> Vec<String> {
    let tokens: Vec<_> = tokens(source).collect();
    let headings = tokens.split_inclusive(|token| matches!(*token, "{" | "}" | ";"));
    let mut names = Vec::new();
    for name in headings.filter_map(template_name).map(str::to_owned) {
        if !names.contains(&name) {
            names.push(name);
        }
    }
    names
}

fn template_name<'a>(heading: &[&'a str]) -> Option<&'a str> {
    let start = heading.iter().position(|token| *token == "template")?;
    let is_specialization = heading.get(start + 2) == Some(&">");
    if is_specialization || heading.last() != Some(&"{") || !heading.contains(&"__global__") {
        return None;
    }
    let (mut depth, mut name) = (0, None);
    for pair in heading[start..].windows(2) {
        if depth == 0
            && pair[1] == "("
            && pair[0].starts_with(is_in_word)
            && !NOT_NAMES.contains(&pair[0])
        {
            name = Some(pair[0]);
        }
        depth += i32::from(pair[1] == "(") - i32::from(pair[1] == ")");
    }
    name
}

fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// The words and single marks of C++, without its comments and strings.
fn tokens(mut rest: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        loop {
            rest = rest.trim_start();
            let skipped = [("//", "\n"), ("/*", "*/")]
                .iter()
                .find_map(|(open, close)| {
                    Some(
                        rest.strip_prefix(open)?
                            .split_once(close)
                            .map_or("", |(_, after)| after),
                    )
                });
            // A string ends with its line at the latest, so a stray quote does no harm beyond it.
            let string = || Some(rest.strip_prefix('"')?.split_once(['"', '\n'])?.1);
            match skipped.or_else(string) {
                Some(after) => rest = after,
                None => break,
            }
        }
        let word = rest.find(|c| !is_in_word(c)).unwrap_or(rest.len());
        let token;
        (token, rest) = rest.split_at(word.max(rest.chars().next()?.len_utf8()));
        Some(token)
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_definitions_of_kernel_templates_are_found() {
        let source = r#"
            // template <class T> __global__ void commented(T* x) {}
            const char* text = "template <class T> __global__ void quoted(T* x) {}";
            template <class T> __global__ void declared(T* x);
            template <class T> __device__ T helper(T x) { return x; }
            template <> __global__ void declared<int>(int* x) {}
            template <class T, int N = (3 > 2)>
            static __global__ void __launch_bounds__(256) found(T* x, void (*f)(int)) { helper(x); }
            __global__ void plain() {}"#;
        assert_eq!(super::kernel_templates(source), ["found"]);
    }
}
