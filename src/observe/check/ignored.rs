//! What `LAZYHIP_CHECK_IGNORE` leaves out of the reports.

use std::path::Path;

use super::report::Kind;
use super::work::{Task, Work};
use crate::config;

/// Names of libraries, namespaces, kernels and kinds of mistake, in lower case.
pub struct Ignored(Vec<String>);

impl Ignored {
    pub fn from_variable() -> Self {
        Self::of(&config::words("LAZYHIP_CHECK_IGNORE").unwrap_or_default())
    }

    /// Unlike in other lists, a colon separates nothing.
    fn of(list: &str) -> Self {
        let names = list.split(|c: char| c.is_whitespace() || ",;".contains(c));
        let names = names.filter_map(|name| name.trim_end_matches("::").rsplit('/').next());
        Self(names.filter(|name| !name.is_empty()).map(str::to_owned).collect())
    }

    pub fn has_kind(&self, kind: Kind) -> bool {
        self.0.iter().any(|name| name == kind.name())
    }

    pub fn has_work(&self, work: &Work) -> bool {
        let caller = work.site.as_ref().and_then(|site| site.file());
        caller.is_some_and(|file| self.has_library(file))
            || matches!(&work.task, Task::Kernel(code) if self.has_kernel(&code.name))
    }

    fn has_library(&self, path: &Path) -> bool {
        let file = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let forms = [Some(&*file), file.strip_prefix("lib")].into_iter().flatten();
        forms.filter(|form| form.contains(".so")).any(|form| self.has_start_of(form, "."))
    }

    fn has_kernel(&self, demangled: &str) -> bool {
        let name = demangled.to_lowercase().replace("(anonymous namespace)::", "");
        let head = name.split(['<', '(']).next().unwrap_or_default();
        self.has_start_of(head.rsplit(' ').next().unwrap_or_default(), "::")
    }

    /// Whether a name is all of `text`, or its first parts. One that ends in `*` may end anywhere.
    fn has_start_of(&self, text: &str, separator: &str) -> bool {
        self.0.iter().any(|name| match name.strip_suffix('*') {
            Some(start) => text.starts_with(start),
            None => {
                text.strip_prefix(&**name).is_some_and(|rest| rest.is_empty() || rest.starts_with(separator))
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_library_is_named_by_its_file_with_or_without_the_usual_parts() {
        let has = |list, file: &str| Ignored::of(list).has_library(file.as_ref());
        for name in ["rocblas", "librocblas", "librocblas.so", "/opt/lib/librocblas.so.4", "a, roc*"] {
            assert!(has(name, "/usr/lib/librocBLAS.so.4.2"), "{name}");
        }
        assert!(!has("roc", "/usr/lib/librocblas.so") && !has("scale", "/home/scale"));
    }

    #[test]
    fn a_kernel_is_named_by_itself_or_by_its_namespace() {
        let has = |list, kernel| Ignored::of(list).has_kernel(kernel);
        for name in ["rocprim", "rocprim::", "rocprim::detail", "rocprim::detail::scan", "rocp*"] {
            assert!(has(name, "void rocprim::detail::scan<int, 3>(int*)"), "{name}");
        }
        assert!(has("scale", "(anonymous namespace)::scale(float*)") && has("cijk_*", "Cijk_Ailk"));
        assert!(!has("rocprim", "void mine<rocprim::plus>(rocprim::tag)") && !has("scale", "scale_twice()"));
    }
}
