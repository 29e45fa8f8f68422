//! A HIP call while observers are on: described to them, and perhaps failed on purpose.

mod effect;
mod injection;
mod value;

pub use injection::check_variable;
use lazyhip_core::internal::contain_panic;
use lazyhip_core::internal::observe::{Argument, Effect, Observers, Outermost, Value};
pub use value::{Observable, argument, is_address_type};

use super::dispatch::Returned;

/// The name that a program's source has for a function that the headers link to another.
pub fn source_name(function: &str) -> &str {
    ["_spt", "R0000", "R0600", "Cxx"]
        .iter()
        .find_map(|suffix| function.strip_suffix(suffix))
        .unwrap_or(function)
}

/// Makes a call through `answer`, which contains its own panics.
pub fn call<R: Returned + Observable>(
    observers: &Observers,
    name: &'static str,
    arguments: &[Argument],
    answer: &dyn Fn() -> R,
) -> R {
    let Some(_outermost) = Outermost::enter() else { return answer() };
    let begun = contain_panic(|| {
        let injected = injection::due(observers, name);
        // A call that is not made does nothing, and above all starts nothing.
        let (effect, out) = if injected.is_some() { (Effect::None, 0) } else { effect::of(name, arguments) };
        Ok((observers.begin(name.strip_suffix("Cxx").unwrap_or(name), arguments, effect), injected, out))
    });
    let Ok((call, injected, out)) = begun else { return answer() };

    let mut result = injected.map_or_else(answer, R::fail);
    if let Some(code) = injection::last_error(name, injected, result.value()) {
        result = R::fail(code);
    }
    let _ = contain_panic(|| {
        let value = match result.value() {
            Value::Unsigned(handle) if name == "__hipRegisterFatBinary" => Value::Address(handle),
            Value::Signed(code) if name.ends_with("LastError") => {
                Value::EarlierStatus(value::status_name(code as i32))
            }
            value => value,
        };
        call.end(value, effect::created(name, out, value));
        Ok(())
    });
    result
}

fn succeeded(result: Value) -> bool {
    matches!(result, Value::Status(0, _))
}
