//! A loopback stand-in for the Messages API. The real CLI runs against it unchanged, so tools, hooks, plugins and
//! permissions are real and only the model's choices are fixed.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex};
use std::time::Instant;
use std::{mem, thread};

use serde_json::{Value, json};
use skilldelta::os::lock;

use super::cache::{self, BilledTokens, PromptCache};
use super::script::{Request, Script};
use super::{PATIENCE, reply};

/// Says `OK` to everything until it is given a script.
pub struct Model {
    address: SocketAddr,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    script: Script,
    log: Vec<Arc<Request>>,
    cache: PromptCache,
    answered: usize,
    in_flight: usize,
    most_in_flight: usize,
    released: bool,
    closed: bool,
}

impl Model {
    pub fn start() -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let model = Self { address: listener.local_addr().unwrap(), shared: Arc::default() };
        let shared = Arc::clone(&model.shared);
        thread::spawn(move || {
            for connection in listener.incoming().flatten().take_while(|_| !lock(&shared.state).closed) {
                let shared = Arc::clone(&shared);
                // A client that hangs up is a stopped run, not a fault.
                thread::spawn(move || shared.serve(connection).ok());
            }
        });
        model
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Answers later requests by this script, with its `times` and `hold`s fresh.
    #[track_caller]
    pub fn play(&self, script: Value) {
        let script = serde_json::from_value(script).expect("a valid script");
        self.shared.change(|state| (state.script, state.released) = (script, false));
    }

    /// Lets the steps marked `hold` answer, from now on.
    pub fn release(&self) {
        self.shared.change(|state| state.released = true);
    }

    /// The requests so far, in order of arrival.
    pub fn requests(&self) -> Vec<Arc<Request>> {
        lock(&self.shared.state).log.clone()
    }

    /// The requests so far. The log then starts afresh.
    pub fn take_requests(&self) -> Vec<Arc<Request>> {
        mem::take(&mut lock(&self.shared.state).log)
    }

    /// The most requests that were ever being answered at once, those turned away included.
    pub fn most_in_flight(&self) -> usize {
        lock(&self.shared.state).most_in_flight
    }

    /// Empties the prompt cache, as a long pause would.
    pub fn expire_cache(&self) {
        lock(&self.shared.state).cache = PromptCache::default();
    }

    /// The first request in the log that is `wanted`, once there is one.
    #[track_caller]
    pub fn wait_for(&self, wanted: impl Fn(&Request) -> bool) -> Arc<Request> {
        self.wait(|log| log.iter().find(|request| wanted(request)).cloned())
    }

    /// The log, once it holds at least `count` requests.
    #[track_caller]
    pub fn wait_for_count(&self, count: usize) -> Vec<Arc<Request>> {
        self.wait(|log| (log.len() >= count).then(|| log.to_vec()))
    }

    #[track_caller]
    fn wait<T>(&self, find: impl Fn(&[Arc<Request>]) -> Option<T>) -> T {
        let Shared { state, changed } = &*self.shared;
        let (state, _) = changed.wait_timeout_while(lock(state), PATIENCE, |state| find(&state.log).is_none()).unwrap();
        let (found, count) = (find(&state.log), state.log.len());
        drop(state);
        let Some(found) = found else { panic!("the awaited request never came; {count} others did") };
        found
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        self.shared.change(|state| (state.closed, state.released) = (true, true));
        // Wakes the listener, so that it sees the flag.
        TcpStream::connect(self.address).ok();
    }
}

impl Shared {
    fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let outcome = change(&mut lock(&self.state));
        self.changed.notify_all();
        outcome
    }

    fn serve(&self, mut connection: TcpStream) -> io::Result<()> {
        connection.set_nodelay(true)?;
        let (opening, headers, body) = receive(&connection)?;
        let no_headers = BTreeMap::new();
        match opening.split(' ').next() {
            Some("POST") => {}
            Some("HEAD") => return connection.write_all(&reply::response(200, &no_headers, &Value::Null)),
            _ => return reply::send_error(&mut connection, 404, "only the Messages API is here", &no_headers),
        }
        let request = Request::new(headers, &body)?;
        if opening.contains("count_tokens") {
            let count = json!({"input_tokens": request.input_tokens});
            return connection.write_all(&reply::response(200, &no_headers, &count));
        }
        let answered = self.answer(&mut connection, request);
        self.change(|state| state.in_flight -= 1);
        answered
    }

    fn answer(&self, connection: &mut TcpStream, mut request: Request) -> io::Result<()> {
        let prices_cache = lock(&self.state).script.cache;
        let prefixes = if prices_cache { cache::prefixes(&request.body) } else { Vec::new() };
        let (request, number, step, pace) = self.change(|state| {
            state.answered += 1;
            state.in_flight += 1;
            state.most_in_flight = state.most_in_flight.max(state.in_flight);
            let (step, pace) = state.script.answer(&request, state.in_flight);
            if step.status.is_none() {
                let uncached = BilledTokens { uncached: request.input_tokens, ..BilledTokens::default() };
                let input = if prices_cache { state.cache.bill(&prefixes) } else { uncached };
                request.bill = Some(BilledTokens { output: reply::output_tokens(&request, &step), ..input });
            }
            let request = Arc::new(request);
            state.log.push(Arc::clone(&request));
            (request, state.answered, step, pace)
        });
        if step.hold {
            drop(self.changed.wait_while(lock(&self.state), |state| !state.released));
        }
        thread::sleep(pace.first_token);
        if let Some(status) = step.status {
            let text = step.text.as_deref().unwrap_or("scripted error");
            return reply::send_error(connection, status, text, &step.headers);
        }
        lock(&self.state).cache.write(&prefixes);
        let sent = reply::send(connection, &request, number, &step, pace.per_token);
        request.answered.get_or_init(Instant::now);
        sent
    }
}

/// An HTTP request's first line, headers and body.
fn receive(connection: &TcpStream) -> io::Result<(String, BTreeMap<String, String>, Vec<u8>)> {
    let mut reader = BufReader::new(connection);
    let mut lines = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let opening = lines.next().ok_or(io::ErrorKind::UnexpectedEof)?;
    let header =
        |line: String| line.split_once(':').map(|(name, value)| (name.to_lowercase(), value.trim().to_owned()));
    let headers: BTreeMap<_, _> = lines.filter_map(header).collect();
    let mut body = vec![0; headers.get("content-length").and_then(|length| length.parse().ok()).unwrap_or(0)];
    reader.read_exact(&mut body)?;
    Ok((opening, headers, body))
}
