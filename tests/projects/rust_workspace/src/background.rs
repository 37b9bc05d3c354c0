//! Work on threads and in futures.

use std::future::poll_fn;
use std::pin::pin;
use std::task::{Context, Poll, Waker};

/// Is pending once.
async fn confirmation(id: u64) -> u64 {
    let mut asked = false; //= 400
    poll_fn(|_| match std::mem::replace(&mut asked, true) {
        true => Poll::Ready(()),
        false => Poll::Pending,
    })
    .await;
    std::hint::black_box(id) //= 400
}

async fn confirm_all(first: u64) -> u64 {
    let mut sum = 0;
    for id in first..first + 100 {
        sum += confirmation(id).await; //= 400
    }
    sum
}

fn block_on<T>(future: impl Future<Output = T>) -> T {
    let mut future = pin!(future); //= 4
    loop {
        let poll = future.as_mut().poll(&mut Context::from_waker(Waker::noop())); //= 404
        if let Poll::Ready(value) = poll {
            return std::hint::black_box(value); //= 4
        }
    }
}

pub fn settle() -> u64 {
    let threads = [0, 100, 200, 300].map(|first| {
        std::thread::spawn(move || {
            block_on(confirm_all(first)) //= 4
        })
    });
    threads.into_iter().map(|thread| thread.join().unwrap()).sum()
}
