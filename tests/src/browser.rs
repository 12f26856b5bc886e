//! Headless Chromium, driven through chromedriver over the WebDriver protocol.

use std::{os::unix::process::CommandExt, path::Path, time::Duration};

use base64::prelude::{BASE64_STANDARD, Engine};
use rustix::process::{Pid, Signal, geteuid, kill_process_group};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{Client, Port, Process, eventually, eventually_eq, eventually_some, program, scratch_dir};

const FLAGS: [&str; 9] = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--window-size=1280,1000",
    // Even a stray click on a destination goes nowhere.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
];
/// Auditing a long page takes a while on a busy machine.
const SCRIPT_PATIENCE: Duration = Duration::from_secs(300);
/// The key under which WebDriver names an element.
const ELEMENT: &str = "element-6066-11e4-a52e-4f735466cecf";

/// WebDriver's characters for keys.
pub mod key {
    pub const TAB: &str = "\u{e004}";
    pub const ENTER: &str = "\u{e007}";
    pub const HOME: &str = "\u{e011}";
    pub const RIGHT: &str = "\u{e014}";
}

/// Elements are named by CSS selectors, and waited for.
pub struct Browser {
    client: Client,
    session: String,
    driver: Process,
    _port: Port,
    /// The browser's profile and temporary files.
    dir: TempDir,
}

impl Browser {
    /// A browser whose clock is in this time zone.
    pub fn start(time_zone: &str) -> Self {
        Self::launch(time_zone, json!({}))
    }

    pub fn without_scripts() -> Self {
        Self::launch("UTC", json!({"profile.managed_default_content_settings.javascript": 2}))
    }

    fn launch(time_zone: &str, preferences: Value) -> Self {
        let (port, dir) = (Port::reserve(), scratch_dir());
        let mut command = program("chromedriver");
        command
            .arg(format!("--port={}", port.number()))
            .env("TZ", time_zone)
            .env("TMPDIR", dir.path())
            .process_group(0);
        let (driver, client) = (Process::spawn(command), Client::new(port.address()));
        driver.wait_until_up(|| client.request("GET", "/status").try_send().is_ok());

        let mut browser = Self { client, session: String::new(), driver, _port: port, dir };
        let mut flags = FLAGS.map(str::to_owned).to_vec();
        flags.push(format!("--user-data-dir={}", browser.dir.path().join("profile").display()));
        // Chromium refuses to run as root with its sandbox.
        flags.extend(geteuid().is_root().then(|| "--no-sandbox".to_owned()));
        let options = json!({"binary": program("chromium").get_program().to_str(), "args": flags, "prefs": preferences});
        let wanted = json!({"goog:chromeOptions": options, "goog:loggingPrefs": {"browser": "SEVERE"}, "timeouts": {"script": SCRIPT_PATIENCE.as_millis()}});
        let session =
            browser.client.post("/session", json!({"capabilities": {"alwaysMatch": wanted}})).expect(200);
        browser.session = format!("/session/{}", string(&session.json()["value"]["sessionId"]));
        browser
    }

    #[track_caller]
    pub fn open(&self, url: &str) {
        self.post("/url", json!({"url": url}));
    }

    pub fn url(&self) -> String {
        string(&self.script("return location.href"))
    }

    /// Replaces what a field holds, by typing.
    #[track_caller]
    pub fn fill(&self, selector: &str, text: &str) {
        let element = self.find(selector);
        self.post(&format!("{element}/clear"), json!({}));
        self.post(&format!("{element}/value"), json!({"text": text}));
    }

    #[track_caller]
    pub fn choose_file(&self, selector: &str, file: &Path) {
        self.post(&format!("{}/value", self.find(selector)), json!({"text": file}));
    }

    #[track_caller]
    pub fn click(&self, selector: &str) {
        self.post(&format!("{}/click", self.find(selector)), json!({}));
    }

    /// Clicks a link or a form's button, and waits for the next page.
    #[track_caller]
    pub fn follow(&self, selector: &str) {
        self.leave(|| self.click(selector));
    }

    #[track_caller]
    pub fn reload(&self) {
        self.post("/refresh", json!({}));
    }

    #[track_caller]
    pub fn back(&self) {
        self.leave(|| drop(self.post("/back", json!({}))));
    }

    /// The tab that is in use, for [`Self::switch_to`].
    pub fn tab(&self) -> String {
        string(&self.client.get(&format!("{}/window", self.session)).expect(200).json()["value"])
    }

    /// Opens an empty tab with the same cookies, and goes on in it.
    pub fn new_tab(&self) -> String {
        let tab = string(&self.post("/window/new", json!({"type": "tab"}))["handle"]);
        self.switch_to(&tab);
        tab
    }

    pub fn switch_to(&self, tab: &str) {
        self.post("/window", json!({"handle": tab}));
    }

    /// Does something that leads to another page, and waits for that.
    #[track_caller]
    pub fn leave(&self, act: impl FnOnce()) {
        self.script("window.isLeft = true");
        act();
        let question =
            json!({"script": "return !window.isLeft && document.readyState === 'complete'", "args": []});
        // While the page changes, the answer may also be an error.
        let ask = || self.client.post(&format!("{}/execute/sync", self.session), question.clone());
        eventually("the next page has loaded", || ask().json()["value"] == true);
    }

    /// Types wherever the focus is. Besides text there are the keys of [`key`].
    pub fn press(&self, keys: &str) {
        let stroke = |key: char| ["keyDown", "keyUp"].map(|kind| json!({"type": kind, "value": key}));
        let strokes = Vec::from_iter(keys.chars().flat_map(stroke));
        self.post("/actions", json!({"actions": [{"type": "key", "id": "keyboard", "actions": strokes}]}));
    }

    /// Touches the middle of an element with a finger.
    #[track_caller]
    pub fn tap(&self, selector: &str) {
        let element = json!({ELEMENT: self.find(selector).trim_start_matches("/element/")});
        let steps = json!([
            {"type": "pointerMove", "origin": element, "x": 0, "y": 0},
            {"type": "pointerDown", "button": 0},
            {"type": "pointerUp", "button": 0},
        ]);
        let finger = json!({"type": "pointer", "id": "finger", "parameters": {"pointerType": "touch"}, "actions": steps});
        self.post("/actions", json!({"actions": [finger]}));
    }

    /// Waits until the focus is on such an element, and that is in view.
    #[track_caller]
    pub fn assert_focus(&self, selector: &str) {
        let question = format!(
            "const node = document.activeElement, {{top, bottom}} = node.getBoundingClientRect();
             return node.matches({}) && top >= 0 && bottom <= innerHeight || node.outerHTML.slice(0, 200)",
            json!(selector)
        );
        eventually_eq(|| self.script(&question), true);
    }

    /// What a field holds now.
    #[track_caller]
    pub fn value(&self, selector: &str) -> String {
        let answer = self.client.get(&format!("{}{}/property/value", self.session, self.find(selector)));
        string(&answer.expect(200).json()["value"])
    }

    pub fn resize(&self, width: u32, height: u32) {
        let screen = json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.devtools("Emulation.setDeviceMetricsOverride", screen);
    }

    /// `light` or `dark`.
    pub fn prefer(&self, scheme: &str) {
        let features = json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]});
        self.devtools("Emulation.setEmulatedMedia", features);
    }

    /// Sets the `Accept-Language` header.
    pub fn speak(&self, languages: &str) {
        let user_agent = self.script("return navigator.userAgent");
        self.devtools(
            "Emulation.setUserAgentOverride",
            json!({"userAgent": user_agent, "acceptLanguage": languages}),
        );
    }

    /// The page from its top, as a PNG file of at most this height.
    pub fn picture(&self, max_height: u32) -> Vec<u8> {
        let clip = self.script(&format!(
            "return {{x: 0, y: 0, width: innerWidth, height: Math.min(document.body.scrollHeight, {max_height}), scale: 1}}"
        ));
        let shot =
            self.devtools("Page.captureScreenshot", json!({"clip": clip, "captureBeyondViewport": true}));
        BASE64_STANDARD.decode(string(&shot["data"])).unwrap()
    }

    /// The text that a person sees in an element.
    #[track_caller]
    pub fn text(&self, selector: &str) -> String {
        let answer = self.client.get(&format!("{}{}/text", self.session, self.find(selector)));
        string(&answer.expect(200).json()["value"])
    }

    /// The text of every match there is now.
    pub fn texts(&self, selector: &str) -> Vec<String> {
        let all = format!(
            "return [...document.querySelectorAll({})].map(node => node.textContent.trim())",
            json!(selector)
        );
        self.script(&all).as_array().expect("a list").iter().map(string).collect()
    }

    /// Runs the body of a function in the page. It may return a promise.
    #[track_caller]
    pub fn script(&self, body: &str) -> Value {
        self.post("/execute/sync", json!({"script": body, "args": []}))
    }

    /// Signs out of everything on this host, whatever the port.
    pub fn clear_cookies(&self) {
        self.devtools("Network.clearBrowserCookies", json!({}));
    }

    pub fn allow(&self, permission: &str) {
        self.post("/permissions", json!({"descriptor": {"name": permission}, "state": "granted"}));
    }

    /// What the console has reported since the last call: exceptions, failed requests, and whatever a content security
    /// policy has blocked.
    pub fn errors(&self) -> Vec<String> {
        let entries = self.post("/se/log", json!({"type": "browser"}));
        entries.as_array().expect("a list").iter().map(|entry| string(&entry["message"])).collect()
    }

    fn devtools(&self, command: &str, parameters: Value) -> Value {
        self.post("/goog/cdp/execute", json!({"cmd": command, "params": parameters}))
    }

    #[track_caller]
    fn find(&self, selector: &str) -> String {
        eventually_some(&format!("the page has {selector}"), || {
            let found = self.post("/elements", json!({"using": "css selector", "value": selector}));
            found[0][ELEMENT].as_str().map(|id| format!("/element/{id}"))
        })
    }

    #[track_caller]
    fn post(&self, route: &str, body: Value) -> Value {
        let request = self.client.request("POST", &format!("{}{route}", self.session));
        request.body("application/json", body.to_string()).timeout(SCRIPT_PATIENCE).send().expect(200).json()
            ["value"]
            .take()
    }
}

impl Drop for Browser {
    /// Chromium would outlive a killed driver, so the driver's whole process group goes.
    fn drop(&mut self) {
        if let (None, Some(group)) =
            (self.driver.exit_status(), Pid::from_raw(self.driver.id().cast_signed()))
        {
            let _ = kill_process_group(group, Signal::KILL);
        }
    }
}

#[track_caller]
fn string(value: &Value) -> String {
    value.as_str().unwrap_or_else(|| panic!("not a string: {value}")).to_owned()
}
