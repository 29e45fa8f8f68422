//! From a row of the table to a versioned export, its forwarding and its entry in every list.

use super::observed::role::Kind;

/// What `visit` reports of a row.
#[derive(Clone, Copy)]
pub struct Row {
    pub name: &'static str,
    pub address: u64,
    pub returns_status: bool,
    pub kind: Kind,
    /// Sends its calls through `serve` again.
    pub stop_forwarding: fn(),
    #[cfg(test)]
    pub node: &'static str,
    #[cfg(test)]
    pub implemented: bool,
    /// Calls the export with drawn arguments, and gives the status if it has one.
    #[cfg(test)]
    pub call: fn(&mut crate::sweep::Draw) -> i32,
}

/// Declares HIP functions, in groups by their [`Need`](super::dispatch::Need).
///
/// A row is the symbol's version, its name, its parameters, its result unless that is `hipError_t`, its
/// [role](super::observed::role) in brackets if it has one, and a body unless only AMD's runtime implements it:
///
/// ```text
/// "4.2" hipFree(address: Pointer) [Destroys(Resource::Allocation, address)] => rt.free(address, false);
/// ```
///
/// A row without a body is refused, for the `REASON` that its file gives.
///
/// The role tells the tracer, the summary and the leak check what a call does. It is evaluated only while one of them
/// is on, and an error from `?` in it means that the call does nothing. The name before the groups, `rt` here, is what
/// the group's `Need` gives to the bodies.
///
/// An export is one jump through a slot. The slot starts at `serve`, which runs the body or, on AMD, points
/// the slot at the runtime's own function. While observers are on, it stays at `serve`.
macro_rules! hip_functions {
    ($given:ident; $($need:ident {$(
        $node:literal $name:ident $(as $symbol:literal)? ($($parameter:ident: $type:ty),*) $(-> $result:ty)?
            $([$role:ident($($field:expr),*)])? $(=> $body:expr)?;
    )*})*) => {
        $($(
            #[allow(non_snake_case, clippy::too_many_arguments)]
            mod $name {
                #[allow(unused_imports, reason = "not every row has a parameter of its file's types")]
                use super::*;
                use $crate::hip::dispatch::{self, Served};
                use $crate::hip::observed::{self, role};
                #[allow(unused_imports, reason = "not every row returns a status")]
                use $crate::hip::returned::Code;
                use $crate::hip::thunk::Thunk;
                use lazyhip_core::internal::observe;
                use std::ffi::c_void;
                use std::sync::atomic::{AtomicPtr, Ordering};

                type Answer = first_type!($($result,)? Code);
                pub const SYMBOL: &str = first_of!($($symbol,)? stringify!($name));
                pub const KIND: role::Kind = first_of!($(<role::$role as role::Role>::KIND,)? role::Kind::Other);
                static SLOT: AtomicPtr<c_void> = AtomicPtr::new(serve as *mut _);
                /// While observers are on, the export must keep coming to `serve`, so the runtime's function is kept here.
                static OBSERVED_SLOT: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());

                pub fn stop_forwarding() {
                    SLOT.store(serve as *mut _, Ordering::Release);
                    OBSERVED_SLOT.store(std::ptr::null_mut(), Ordering::Release);
                }

                #[unsafe(export_name = first_of!($($symbol,)? stringify!($name)))]
                #[unsafe(naked)]
                pub unsafe extern "C" fn export() {
                    // LTO repeats the directive wherever the symbol is mentioned. With two @s that is an error;
                    // three mean the default version where it is defined, and a reference elsewhere.
                    std::arch::naked_asm!(
                        concat!(
                            ".symver ", first_of!($($symbol,)? stringify!($name)), ", ",
                            first_of!($($symbol,)? stringify!($name)), "@@@hip_", $node
                        ),
                        "jmp qword ptr [rip + {slot}]",
                        slot = sym SLOT,
                    )
                }

                unsafe extern "C" fn serve($($parameter: $type),*) -> Answer {
                    let Some(observers) = observe::observers() else { return answer(&SLOT, $($parameter),*) };
                    let arguments = [$(observed::argument(
                        stringify!($parameter),
                        const { observed::is_address_type(stringify!($type)) },
                        $parameter,
                    )),*];
                    let name = const { observed::reported_name(stringify!($name)) };
                    let make = |()| match OBSERVED_SLOT.load(Ordering::Acquire) {
                        function if function.is_null() => answer(&OBSERVED_SLOT, $($parameter),*),
                        function => forward(function, $($parameter),*),
                    };
                    observed::call(
                        observers,
                        name,
                        KIND,
                        &arguments,
                        first_of!($(Some(Thunk::of(&|()| Ok(role::Role::action(role::$role($($field),*))))),)? None),
                        Thunk::of(&make),
                    )
                }

                #[inline(never)]
                fn answer(slot: &AtomicPtr<c_void>, $($parameter: $type),*) -> Answer {
                    #[allow(unused_variables)]
                    let body = |$given: <dispatch::$need as dispatch::Need>::Given| {
                        first_of!($($body,)? Err(dispatch::refused(REASON)))
                    };
                    match dispatch::serve::<dispatch::$need, Answer>(SYMBOL, slot, Thunk::of(&body)) {
                        Served::Answer(answer) => answer,
                        Served::Forward(function) => forward(function, $($parameter),*),
                    }
                }

                #[cfg(test)]
                pub fn call(_draw: &mut $crate::sweep::Draw) -> i32 {
                    let answer = forward(export as *mut _, $(_draw.argument(stringify!($parameter), stringify!($type))),*);
                    (&answer as &dyn std::any::Any).downcast_ref::<Code>().map_or(0, |code| code.0)
                }

                fn forward(function: *mut c_void, $($parameter: $type),*) -> Answer {
                    type Signature = unsafe extern "C" fn($($type),*) -> Answer;
                    // SAFETY: the runtime's function of this name has this row's signature, and the arguments are C's.
                    unsafe { std::mem::transmute::<*mut c_void, Signature>(function)($($parameter),*) }
                }
            }
        )*)*

        /// Code rather than an array, which would cost a thousand relocations at load.
        pub fn visit(each: &mut dyn FnMut($crate::hip::export::Row)) {
            $($(each($crate::hip::export::Row {
                name: $name::SYMBOL,
                address: $name::export as *const () as u64,
                returns_status: matches!(concat!($(stringify!($result))?), "" | "Relayed"),
                kind: $name::KIND,
                stop_forwarding: $name::stop_forwarding,
                #[cfg(test)]
                node: $node,
                #[cfg(test)]
                implemented: !concat!($(stringify!($body))?).is_empty(),
                #[cfg(test)]
                call: $name::call,
            });)*)*
        }
    };
}

macro_rules! first_of {
    ($first:expr $(, $rest:expr)?) => {
        $first
    };
}

macro_rules! first_type {
    ($first:ty $(, $rest:ty)?) => {
        $first
    };
}
