//! An HTTP/1.1 client for loopback. It sends exactly what it is given, and never follows a redirect or retries.

use std::{
    fmt,
    io::{self, BufRead, BufReader, ErrorKind, Read, Write},
    net::{SocketAddr, TcpStream},
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;
use serde_json::Value;

use crate::PATIENCE;

const MAX_HEADERS: usize = 64;

/// Keeps connections alive. Clones share them, and any number of threads may use one.
#[derive(Clone)]
pub struct Client {
    address: SocketAddr,
    token: Option<String>,
    idle: Arc<Mutex<Vec<TcpStream>>>,
}

#[must_use]
pub struct Request<'a> {
    client: &'a Client,
    method: String,
    target: String,
    headers: Vec<(String, String)>,
    body: Option<Vec<u8>>,
    timeout: Duration,
}

#[derive(Clone, PartialEq, Eq)]
pub struct Response {
    pub status: u16,
    /// In the order received, with names in lower case.
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Client {
    pub fn new(address: SocketAddr) -> Self {
        assert!(address.ip().is_loopback(), "{address} is not on loopback");
        Self { address, token: None, idle: Arc::default() }
    }

    /// A client that sends this bearer token.
    pub fn with_token(&self, token: &str) -> Self {
        Self { token: Some(token.to_owned()), ..self.clone() }
    }

    pub fn request(&self, method: &str, target: &str) -> Request<'_> {
        let (method, target) = (method.to_owned(), target.to_owned());
        let request =
            Request { client: self, method, target, headers: vec![], body: None, timeout: PATIENCE }
                .header("Host", &self.address.to_string());
        match &self.token {
            Some(token) => request.header("Authorization", &format!("Bearer {token}")),
            None => request,
        }
    }

    #[track_caller]
    pub fn get(&self, target: &str) -> Response {
        self.request("GET", target).send()
    }

    #[track_caller]
    pub fn post(&self, target: &str, body: Value) -> Response {
        self.request("POST", target).json(body).send()
    }

    #[track_caller]
    pub fn patch(&self, target: &str, body: Value) -> Response {
        self.request("PATCH", target).json(body).send()
    }

    #[track_caller]
    pub fn put(&self, target: &str, body: Value) -> Response {
        self.request("PUT", target).json(body).send()
    }

    #[track_caller]
    pub fn delete(&self, target: &str) -> Response {
        self.request("DELETE", target).send()
    }

    fn connection(&self) -> io::Result<TcpStream> {
        while let Some(stream) = self.idle.lock().pop() {
            stream.set_nonblocking(true)?;
            if stream.peek(&mut [0]).is_err_and(|error| error.kind() == ErrorKind::WouldBlock) {
                stream.set_nonblocking(false)?;
                return Ok(stream);
            }
        }
        let stream = TcpStream::connect(self.address)?;
        stream.set_nodelay(true)?;
        Ok(stream)
    }
}

impl Request<'_> {
    /// Sets a header, in place of any other of that name.
    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.retain(|(other, _)| !other.eq_ignore_ascii_case(name));
        self.headers.push((name.to_owned(), value.to_owned()));
        self
    }

    pub fn json(self, body: Value) -> Self {
        self.body("application/json", body.to_string())
    }

    pub fn body(mut self, content_type: &str, body: impl Into<Vec<u8>>) -> Self {
        self.body = Some(body.into());
        self.header("Content-Type", content_type)
    }

    /// How long the server may stay silent.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    #[track_caller]
    pub fn send(self) -> Response {
        match self.try_send() {
            Ok(response) => response,
            Err(error) => panic!("{} {} at {}: {error}", self.method, self.target, self.client.address),
        }
    }

    pub fn try_send(&self) -> io::Result<Response> {
        let mut stream = self.client.connection()?;
        stream.set_read_timeout(Some(self.timeout))?;
        stream.set_write_timeout(Some(self.timeout))?;
        // A server may answer and close without reading a body that it refuses.
        let sent = stream.write_all(&self.to_bytes());
        let mut reader = BufReader::new(&stream);
        let response = if self.method == "HEAD" {
            Response::read_head(&mut reader)
        } else {
            Response::read(&mut reader)
        }?;
        let refused_body = self.body.is_some() && response.status >= 400;
        if sent.is_ok() && !refused_body && response.header("connection") != Some("close") {
            self.client.idle.lock().push(stream);
        }
        Ok(response)
    }

    /// The request as it goes on the wire.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut head = format!("{} {} HTTP/1.1\r\n", self.method, self.target);
        head.extend(self.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")));
        head.extend(self.body.iter().map(|body| format!("Content-Length: {}\r\n", body.len())));
        [head.as_bytes(), b"\r\n", self.body.as_deref().unwrap_or_default()].concat()
    }
}

impl Response {
    /// Reads one response, for tests that drive a connection themselves.
    pub fn read(reader: &mut impl BufRead) -> io::Result<Self> {
        let mut response = Self::read_head(reader)?;
        if response.header("transfer-encoding") == Some("chunked") {
            response.body = read_chunks(reader)?;
        } else if let Some(length) = response.header("content-length") {
            response.body = vec![0; length.parse().map_err(io::Error::other)?];
            reader.read_exact(&mut response.body)?;
        } else if !matches!(response.status, 100..200 | 204 | 304) {
            reader.read_to_end(&mut response.body)?;
        }
        Ok(response)
    }

    fn read_head(reader: &mut impl BufRead) -> io::Result<Self> {
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") {
            if reader.read_until(b'\n', &mut head)? == 0 {
                return Err(ErrorKind::UnexpectedEof.into());
            }
        }
        let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
        let mut parsed = httparse::Response::new(&mut headers);
        parsed.parse(&head).map_err(io::Error::other)?;
        let headers = parsed.headers.iter();
        Ok(Self {
            status: parsed.code.ok_or(ErrorKind::InvalidData)?,
            headers: headers
                .map(|h| (h.name.to_lowercase(), String::from_utf8_lossy(h.value).into()))
                .collect(),
            body: Vec::new(),
        })
    }

    /// Asserts the status, and shows the whole response if it is another.
    #[track_caller]
    pub fn expect(self, status: u16) -> Self {
        assert_eq!(self.status, status, "{self:?}");
        self
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers
            .iter()
            .find(|(other, _)| other.eq_ignore_ascii_case(name))
            .map(|(_, value)| value.as_str())
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        let Ok(json) = serde_json::from_slice(&self.body) else { panic!("not JSON: {self:?}") };
        json
    }
}

impl fmt::Debug for Response {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {:?} {:.2000}", self.status, self.headers, self.text())
    }
}

fn read_chunks(reader: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let mut body = Vec::new();
    loop {
        let mut line = String::new();
        reader.read_line(&mut line)?;
        let length = u64::from_str_radix(line.trim_end(), 16).map_err(io::Error::other)?;
        reader.take(length).read_to_end(&mut body)?;
        reader.read_exact(&mut [0; 2])?;
        if length == 0 {
            return Ok(body);
        }
    }
}
