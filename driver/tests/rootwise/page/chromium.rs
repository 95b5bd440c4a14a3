//! A headless Chromium, driven over a pipe by its DevTools protocol.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::{env, fs};

use serde_json::{Value as Json, json};
use tempfile::TempDir;

const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync \
    --disable-background-networking --disable-component-update --remote-debugging-pipe";

pub(super) struct Chromium {
    process: Child,
    replies: BufReader<ChildStdout>,
    session: Option<Json>,
    pages: usize,
    folder: TempDir,
}

impl Chromium {
    /// Starts `chromium`, or the program that `CHROMIUM` names.
    pub(super) fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        // SAFETY: it only reads the process's user.
        let is_root = unsafe { libc::geteuid() } == 0;
        // It takes commands from descriptor 3, and replies on 4.
        let mut process = Command::new("sh")
            .args(["-c", r#"exec "$@" 3<&0 4>&1 </dev/null >&2"#, "sh"])
            .arg(env::var_os("CHROMIUM").unwrap_or("chromium".into()))
            .args(FLAGS.split_whitespace().chain(is_root.then_some("--no-sandbox")))
            .arg(format!("--user-data-dir={}/profile", folder.path().display()))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(fs::File::create(folder.path().join("log")).unwrap())
            .spawn()
            .unwrap();
        let replies = BufReader::new(process.stdout.take().unwrap());
        let mut this = Self { process, replies, session: None, pages: 0, folder };
        let tab = this.call("Target.createTarget", json!({ "url": "about:blank" }));
        let attach = json!({ "targetId": tab["targetId"], "flatten": true });
        this.session = Some(this.call("Target.attachToTarget", attach)["sessionId"].take());
        for domain in ["Runtime", "Log", "Page"] {
            this.call(&format!("{domain}.enable"), json!({}));
        }
        let screen =
            json!({ "width": 1440, "height": 900, "deviceScaleFactor": 1, "mobile": false });
        this.call("Emulation.setDeviceMetricsOverride", screen);
        this
    }

    fn send(&mut self, method: &str, params: Json) {
        let mut command = json!({ "id": 1, "method": method, "params": params });
        self.session.iter().for_each(|session| command["sessionId"] = session.clone());
        // If it has ended, `wait_for` says why.
        _ = write!(self.process.stdin.as_mut().unwrap(), "{command}\0");
    }

    /// An error in a script, a refused resource or a dialog fails the test.
    fn wait_for(&mut self, is_wanted: impl Fn(&Json) -> bool) -> Json {
        loop {
            let mut bytes = Vec::new();
            self.replies.read_until(0, &mut bytes).unwrap();
            let log = || fs::read_to_string(self.folder.path().join("log")).unwrap();
            assert_eq!(bytes.pop(), Some(0), "Chromium has ended: {}", log());
            let message: Json = serde_json::from_slice(&bytes).unwrap();
            let faults =
                ["Runtime.exceptionThrown", "Log.entryAdded", "Page.javascriptDialogOpening"];
            let is_fault = faults.iter().any(|&fault| message["method"] == fault);
            assert!(!is_fault && message["error"].is_null(), "{message}");
            if is_wanted(&message) {
                return message;
            }
        }
    }

    fn call(&mut self, method: &str, params: Json) -> Json {
        self.send(method, params);
        self.wait_for(|message| message["id"] == 1)["result"].take()
    }

    pub(super) fn open(&mut self, page: &str) {
        self.pages += 1;
        let path = self.folder.path().join(format!("{}.html", self.pages));
        fs::write(&path, page).unwrap();
        self.call("Page.navigate", json!({ "url": format!("file://{}", path.display()) }));
        self.wait_for(|message| message["method"] == "Page.loadEventFired");
    }

    pub(super) fn evaluate(&mut self, script: &str) -> Json {
        let request = json!({ "expression": script, "returnByValue": true });
        let mut reply = self.call("Runtime.evaluate", request);
        assert!(reply["exceptionDetails"].is_null(), "{script}: {reply}");
        reply["result"]["value"].take()
    }

    /// The text of each visible element that a selector matches.
    pub(super) fn texts(&mut self, selector: &str) -> Vec<String> {
        let script = format!("{}.map(it => it.textContent)", visible(selector));
        serde_json::from_value(self.evaluate(&script)).unwrap()
    }

    /// Clicks with the mouse on the first such element that has this text.
    pub(super) fn click(&mut self, selector: &str, text: &str) {
        let found = format!("{}.find(it => it.textContent === {})", visible(selector), json!(text));
        self.evaluate(&format!("{found}.scrollIntoView({{ block: 'center' }})"));
        let bounds = self.evaluate(&format!("{found}.getBoundingClientRect().toJSON()"));
        let [x, y] = ["x", "y"].map(|axis| bounds[axis].as_f64().unwrap() + 5.0);
        for kind in ["mousePressed", "mouseReleased"] {
            let event = json!({ "type": kind, "x": x, "y": y, "button": "left", "clickCount": 1 });
            self.call("Input.dispatchMouseEvent", event);
        }
    }

    /// Presses these keys, which have spaces between.
    pub(super) fn press(&mut self, keys: &str) {
        for key in keys.split(' ') {
            let text = if key.len() == 1 { key } else { "" };
            self.call(
                "Input.dispatchKeyEvent",
                json!({ "type": "keyDown", "key": key, "text": text }),
            );
        }
    }
}

fn visible(selector: &str) -> String {
    format!(
        "[...document.querySelectorAll({})].filter(it => it.checkVisibility())",
        json!(selector)
    )
}

impl Drop for Chromium {
    /// It ends when its pipe is closed.
    fn drop(&mut self) {
        drop(self.process.stdin.take());
        _ = self.process.wait();
    }
}
