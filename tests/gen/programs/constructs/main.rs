// As main.cpp, for rustc.
use std::future::Future;
use std::task::{Context, Poll, Waker};

include!(env!("MARKS"));

mod busy {
    #[inline(never)]
    pub fn same_name(n: i32) {
        for _ in 0..n {
            super::mark_module();
        }
    }
}

mod idle {
    #[inline(never)]
    pub fn same_name(n: i32) {
        for _ in 0..n {
            super::mark_module_never();
        }
    }
}

#[inline(never)]
fn each(n: i32, body: impl Fn()) {
    for _ in 0..n {
        body();
    }
}

struct Built(i32);

impl Built {
    #[inline(never)]
    fn new(n: i32) -> Self {
        for _ in 0..n {
            mark_constructor();
        }
        Built(n)
    }
}

impl Drop for Built {
    fn drop(&mut self) {
        for _ in 0..self.0 {
            mark_destructor();
        }
    }
}

async fn coroutine(n: i32) {
    for _ in 0..n {
        let mut is_ready = false;
        std::future::poll_fn(|_| match std::mem::replace(&mut is_ready, true) {
            true => Poll::Ready(()),
            false => Poll::Pending,
        })
        .await;
        mark_coroutine();
        if is_never() {
            mark_coroutine_never();
        }
    }
}

#[inline(never)]
fn unrolled(n: i32) {
    for _ in 0..n {
        mark_around_unrolled();
        for _ in 0..4 {
            mark_unrolled();
        }
    }
}

fn is_never() -> bool {
    unsafe { std::ptr::read_volatile(&never) != 0 }
}

fn main() {
    for _ in 0..nrounds {
        busy::same_name(nturns);
        each(nturns, || mark_closure());
        drop(Built::new(nturns));
        let mut job: std::pin::Pin<Box<dyn Future<Output = ()>>> =
            std::hint::black_box(Box::pin(coroutine(nturns)));
        while job.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending() {}
        unrolled(nturns);
        if is_never() {
            idle::same_name(nturns);
            each(nturns, || mark_closure_never());
        }
    }
}
