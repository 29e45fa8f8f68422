//! A borrowed closure with no vtable. Two `&dyn Fn` in every row would be three thousand relocations at load.

use std::marker::PhantomData;
use std::ptr;

pub struct Thunk<'a, A, R> {
    closure: *const (),
    call: unsafe fn(*const (), A) -> R,
    borrow: PhantomData<&'a ()>,
}

impl<'a, A, R> Thunk<'a, A, R> {
    pub fn of<F: Fn(A) -> R>(closure: &'a F) -> Self {
        // SAFETY: `call` passes the pointer that is stored beside this, which is to an `F` that is still borrowed.
        let call = |closure: *const (), argument| unsafe { (*closure.cast::<F>())(argument) };
        Self { closure: ptr::from_ref(closure).cast(), call, borrow: PhantomData }
    }

    pub fn call(&self, argument: A) -> R {
        // SAFETY: `of` made the two for each other.
        unsafe { (self.call)(self.closure, argument) }
    }
}
