//! A relay that puts a network's distance between the replicas and their database.

use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

/// Listens on loopback, and delays each reply from `server` by `delay`. It runs on threads, since tokio's timers count
/// in whole milliseconds.
pub fn relay(server: SocketAddr, delay: Duration) -> io::Result<SocketAddr> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let address = listener.local_addr()?;
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            drop(TcpStream::connect(server).and_then(|server| join(client, server, delay)));
        }
    });
    Ok(address)
}

fn join(mut client: TcpStream, mut server: TcpStream, delay: Duration) -> io::Result<()> {
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let (mut requests, mut to_server) = (client.try_clone()?, server.try_clone()?);
    thread::spawn(move || {
        drop(io::copy(&mut requests, &mut to_server));
        to_server.shutdown(Shutdown::Both)
    });
    let (on_the_way, arriving) = mpsc::channel();
    thread::spawn(move || {
        let mut buffer = vec![0; 64 << 10];
        while let Ok(length @ 1..) = server.read(&mut buffer) {
            drop(
                on_the_way.send((Instant::now() + delay, buffer.get(..length).unwrap_or_default().to_vec())),
            );
        }
    });
    thread::spawn(move || {
        for (due, bytes) in arriving {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            client.write_all(&bytes)?;
        }
        client.shutdown(Shutdown::Both)
    });
    Ok(())
}
