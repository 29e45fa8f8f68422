//! A HIP call while observers are on: described to them, and perhaps failed on purpose.

mod injection;
mod names;
pub mod role;
mod value;

pub use injection::check_variable;
use lazyhip_core::Result;
use lazyhip_core::internal::catch_panic;
use lazyhip_core::internal::observe::{Argument, Observers, Outermost, Value};
use lazyhip_core::internal::reentry::InCall;
pub use names::reported_name;
use role::{Action, Kind, NewHandle};
pub use value::{Observable, argument, is_address_type};

use super::returned::Returned;
use super::thunk::Thunk;

/// Makes a call through `answer`, which catches its own panics. The observers disable thread cancellation themselves,
/// and only where they may block.
pub fn call<R: Returned + Observable>(
    observers: &Observers,
    name: &'static str,
    kind: Kind,
    arguments: &[Argument],
    role: Option<Thunk<(), Result<Action>>>,
    answer: Thunk<(), R>,
) -> R {
    let answer = || answer.call(());
    let Some(_outermost) = Outermost::enter() else { return answer() };
    let Some(inside) = InCall::enter() else { return answer() };
    let (mut call, mut injected, mut handle) = (observers.call(name, arguments), None, NewHandle::None);
    let begun = catch_panic(|| {
        injected = injection::due(observers, name);
        // A call that is not made does nothing, and above all starts nothing.
        let action =
            role.filter(|_| injected.is_none()).and_then(|role| role.call(()).ok()).unwrap_or(Action::NONE);
        handle = action.handle;
        call.begin(action.effect);
        action.launches.into_iter().for_each(|(work, stream)| call.add_launch(work, stream));
        Ok(())
    });
    drop(inside);
    if begun.is_err() {
        return answer();
    }

    let mut result = injected.map_or_else(answer, R::fail);
    let _inside = InCall::enter();
    if let Some(code) = injection::last_error(observers, kind, injected, &result) {
        result = R::fail(code);
    }
    let _ = catch_panic(|| {
        let value = match (kind, result.value()) {
            (Kind::Registration, Value::Unsigned(handle)) => Value::Address(handle),
            (Kind::LastError { .. }, Value::Signed(code)) => {
                Value::EarlierStatus(value::status_name(code as i32))
            }
            (_, value) => value,
        };
        call.end(value, handle.after(value));
        Ok(())
    });
    result
}
