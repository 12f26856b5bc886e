//! A web site on loopback that links can lead to. It notes each request.

use std::{
    collections::HashMap,
    io::{BufRead, BufReader, Write},
    net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
    time::Instant,
};

#[derive(Clone, Debug)]
pub struct SiteRequest {
    /// Such as `HEAD /page`.
    pub line: String,
    pub user_agent: String,
    pub at: Instant,
}

pub struct Site {
    address: SocketAddr,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    answers: HashMap<String, String>,
    requests: Vec<SiteRequest>,
}

impl Site {
    /// Sites with different numbers are different hosts. Each answers 200 until it is told otherwise.
    pub fn start(number: u8) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::new(127, 0, 1, number), 0)).unwrap();
        let site = Self { address: listener.local_addr().unwrap(), state: Arc::default() };
        let state = Arc::downgrade(&site.state);
        thread::spawn(move || {
            for connection in listener.incoming().flatten() {
                let Some(state) = state.upgrade() else { return };
                answer(connection, &state);
            }
        });
        site
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    /// `request` is a path, or a method and a path. `status` may have header lines after it.
    pub fn answers(&self, request: &str, status: &str) {
        self.state.lock().unwrap().answers.insert(request.to_owned(), status.to_owned());
    }

    pub fn requests(&self) -> Vec<SiteRequest> {
        self.state.lock().unwrap().requests.clone()
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        // One more connection lets the thread see that the site is gone.
        self.state = Arc::default();
        TcpStream::connect(self.address).ok();
    }
}

fn answer(mut connection: TcpStream, state: &Mutex<State>) -> Option<()> {
    let head: Vec<_> = BufReader::new(&connection)
        .lines()
        .map_while(Result::ok)
        .take_while(|line| !line.is_empty())
        .collect();
    let (line, _version) = head.first()?.rsplit_once(' ')?;
    let (_method, path) = line.split_once(' ')?;
    let user_agent = head.iter().find_map(|line| line.strip_prefix("user-agent: ")).unwrap_or_default();
    let mut state = state.lock().unwrap();
    state.requests.push(SiteRequest {
        line: line.to_owned(),
        user_agent: user_agent.to_owned(),
        at: Instant::now(),
    });
    let status = state.answers.get(line).or(state.answers.get(path)).map_or("200 OK", String::as_str);
    write!(connection, "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: 0\r\n\r\n").ok()
}
