//! Signing in to the dashboard, over HTTP: the way in, and the end of a session.

mod acting;
mod operating;
mod routes;

use std::collections::BTreeMap;
use std::net::SocketAddr;

use autotester::demo::{Access, Hub, Intercept, Reply};
use url::{Position, Url};

use crate::scene::*;
use crate::web::{Answer, ask};

pub const METRICS_TOKEN: &str = "token-of-the-scraper";

/// It fails where there is a file `broken`, and lasts while the scene has a file `hold`.
pub const JOBS: &str = r#"
jobs:
  - name: build
    steps: 'while [ -e $SCENE/hold ]; do sleep 0.05; done; test ! -e broken'
"#;

impl Scene {
    /// A private repository, where `admin` and `reader` are what their names say, and a pool of two devices.
    /// `dashboard` are more keys of that section, and `repositories` more entries of that list.
    pub fn with_login(jobs: &str, read: &str, dashboard: &str, repositories: &str) -> Self {
        let scene = Self::new(jobs);
        scene.repo.make_private();
        scene.repo.grant("admin", Access::Admin);
        scene.repo.grant("reader", Access::Read);
        scene.write("client.secret", &format!("{}\r\n", scene.hub.client_secret()));
        scene.write("metrics.token", &format!("{METRICS_TOKEN}\n"));
        let login = format!(
            "{{ client_id: {}, client_secret_file: client.secret, metrics_token_file: metrics.token, read: {read} }}",
            Hub::CLIENT_ID
        );
        let dashboard = format!("dashboard: {{ listen: '127.0.0.1:0', login: {login}, {dashboard} }}");
        scene.configure(&format!("{dashboard}\ndevices: {{ board: {{ ids: [0, 1] }} }}"), "");
        scene.write("autotester.yaml", &(scene.read("autotester.yaml") + repositories));
        scene
    }

    /// Starts the dashboard, and tells the stand-in where its sign-ins come back to.
    pub fn stranger(&self) -> Visitor {
        Visitor::at(self.dashboard(), &self.hub)
    }

    #[track_caller]
    pub fn signed_in(&self, user: &str) -> Visitor {
        let mut visitor = self.stranger();
        assert_eq!(visitor.sign_in(&self.hub, user, "/").status, 303);
        visitor
    }
}

/// A browser's cookies, without the browser.
#[derive(Clone)]
pub struct Visitor {
    address: SocketAddr,
    cookies: BTreeMap<String, String>,
}

impl Answer {
    #[track_caller]
    fn location(&self) -> &str {
        let found = self.head.lines().find_map(|line| line.strip_prefix("location: "));
        found.unwrap_or_else(|| panic!("it leads nowhere:\n{}\n{}", self.head, self.body))
    }

    #[track_caller]
    fn assert_is(&self, status: u16, words: &str) {
        assert_eq!(self.status, status, "{}", self.body);
        assert_has(&self.body, words);
    }
}

impl Visitor {
    fn at(address: SocketAddr, hub: &Hub) -> Self {
        hub.register_callback(&format!("http://{address}/login/callback"));
        Self { address, cookies: BTreeMap::new() }
    }

    fn send(&mut self, request_line: &str, headers: &str, body: &str) -> Answer {
        let cookies = Vec::from_iter(self.cookies.iter().map(|(name, value)| format!("{name}={value}"))).join("; ");
        let headers = format!("{headers}Cookie: other=é; {cookies}\r\nContent-Length: {}\r\n", body.len());
        let answer = ask(self.address, request_line, &headers, body.as_bytes());
        let set = answer.head.lines().filter_map(|line| line.strip_prefix("set-cookie: ")?.split(';').next());
        self.cookies.extend(set.filter_map(|pair| pair.split_once('=')).map(|(name, it)| (name.into(), it.into())));
        answer
    }

    fn get(&mut self, path: &str) -> Answer {
        self.send(&format!("GET {path}"), "", "")
    }

    #[track_caller]
    fn form_token(&mut self) -> String {
        let page = self.get("/").body;
        page.split(r#"name="token" value=""#).nth(1).expect("no form").split('"').next().unwrap().into()
    }

    /// As a browser sends a form of a page that has no referrer.
    fn post(&mut self, path: &str, fields: &str) -> Answer {
        let token = self.form_token();
        self.send(&format!("POST {path}"), "Origin: null\r\n", &format!("token={token}&{fields}"))
    }

    /// Goes to the stand-in, and gives the path and query to which that sends the browser back.
    fn leave_for_github(&mut self, hub: &Hub, user: Option<&str>, next: &str) -> String {
        hub.set_person_at_browser(user);
        let next = String::from_iter(url::form_urlencoded::byte_serialize(next.as_bytes()));
        let github: Url = self.get(&format!("/login?next={next}")).location().parse().unwrap();
        let answer = crate::web::get(github.authority().parse().unwrap(), &github[Position::BeforePath..]);
        answer.location().parse::<Url>().unwrap()[Position::BeforePath..].into()
    }

    fn sign_in(&mut self, hub: &Hub, user: &str, next: &str) -> Answer {
        let way_back = self.leave_for_github(hub, Some(user), next);
        self.get(&way_back)
    }
}

fn scene(read: &str) -> Scene {
    let scene = Scene::with_login(JOBS, read, "", "");
    scene.repo.propose("maintainer", [("kernel.c", "")]);
    scene.settle();
    scene
}

fn break_lookups(hub: &Hub, path_end: &'static str) {
    hub.set_hook(move |request| match request.path.ends_with(path_end) {
        true => Intercept::Instead(Reply::error(403, "Forbidden")),
        false => Intercept::Proceed,
    });
}

#[test]
fn the_setting_says_who_sees_a_repository() {
    for (read, statuses) in [("anyone", [200; 4]), ("read", [401, 401, 200, 200]), ("write", [401, 401, 401, 200])] {
        let scene = scene(read);
        let mut seen = vec![scene.stranger().get("/rounds/1").status];
        for user in ["outsider", "triager", "maintainer"] {
            let mut visitor = scene.stranger();
            let arrival = visitor.sign_in(&scene.hub, user, "/");
            seen.push(visitor.get("/rounds/1").status);
            if seen.last() == Some(&401) {
                arrival.assert_is(403, &format!("{user}, who may see none of the repositories"));
            }
        }
        assert_eq!(seen, statuses, "read: {read}");
    }
}

#[test]
fn a_sign_in_counts_once_and_only_in_the_browser_where_it_began() {
    let scene = scene("write");
    let (mut owner, mut other) = (scene.stranger(), scene.stranger());
    let way_back = owner.leave_for_github(&scene.hub, Some("maintainer"), "/");
    other.get(&way_back).assert_is(401, "did not begin in this browser");
    other.get("/login");
    other.get(&way_back).assert_is(401, "did not begin in this browser");
    let (code, _) = way_back.split_once("&state=").unwrap();
    for wrong in [code, &format!("{code}&state="), &format!("{way_back}x")] {
        owner.get(wrong).assert_is(401, "did not begin in this browser");
    }
    assert_eq!([owner.get("/").status, other.get("/").status], [401; 2]);

    let mut copy = owner.clone();
    assert_eq!([owner.get(&way_back).status, owner.get("/").status], [303, 200]);
    copy.get(&way_back).assert_is(401, "has been used");

    let refusal = other.leave_for_github(&scene.hub, None, "/");
    other.get(&refusal).assert_is(401, "did not allow");
    let late = other.leave_for_github(&scene.hub, Some("maintainer"), "/");
    scene.hub.advance(11 * MINUTE);
    other.get(&late).assert_is(401, "took too long");
}

#[test]
fn the_way_back_stays_within_the_dashboard_and_so_do_its_cookies() {
    let scene = Scene::with_login(JOBS, "write", "public_url: 'https://ci.example.org/kernels'", "");
    let root = "https://ci.example.org/kernels/";
    scene.hub.register_callback(&format!("{root}login/callback"));
    let arrive = |next: &str| {
        let mut visitor = scene.stranger();
        let way_back = visitor.leave_for_github(&scene.hub, Some("maintainer"), next);
        visitor.get(way_back.strip_prefix("/kernels").unwrap())
    };
    let arrival = arrive("/rounds?q=a%26b+é;");
    assert_eq!(arrival.location(), format!("{root}rounds?q=a%26b+%C3%A9;"));
    let cookie = arrival.head.lines().find(|line| line.contains("autotester_session=")).unwrap();
    assert_has(cookie, "; HttpOnly; SameSite=Lax; Secure; Path=/kernels; Max-Age=28800");
    let long = format!("/{}", "a".repeat(5000));
    for next in
        ["", "https://example.com/", "//example.com", "/\\example.com", "@example.com", "/../x", "/login", &long]
    {
        assert_eq!(arrive(next).location(), root, "{next}");
    }
}

#[test]
fn a_session_ends_with_time_with_access_with_the_authorisation_and_on_request() {
    let scene = scene("write");
    let is_in = |visitor: &mut Visitor| visitor.get("/api/rounds/1").status == 200;
    let [mut demoted, mut revoking, mut staying] = ["maintainer", "reviewer", "admin"].map(|it| scene.signed_in(it));
    scene.repo.grant("maintainer", Access::Read);
    scene.hub.revoke_authorization("reviewer");
    scene.hub.advance(MINUTE);
    assert_eq!([&mut demoted, &mut revoking, &mut staying].map(is_in), [false, false, true]);
    scene.repo.grant("maintainer", Access::Write);
    scene.hub.advance(MINUTE);
    assert!(!is_in(&mut demoted));

    let mut leaving = scene.signed_in("admin");
    let mut copy = leaving.clone();
    leaving.send("POST /logout", "", "").assert_is(403, "nothing was done");
    assert!(is_in(&mut leaving));
    assert_eq!(leaving.post("/logout", "").status, 303);
    assert_eq!([&mut leaving, &mut copy].map(is_in), [false; 2]);

    scene.hub.advance(7 * HOUR);
    assert!(is_in(&mut staying));
    scene.hub.advance(HOUR);
    scene.hub.clear_log();
    assert!(!is_in(&mut staying));
    assert!(scene.hub.requests().is_empty(), "it has ended by itself, whatever GitHub would say");
}

#[test]
fn one_person_keeps_only_the_latest_sessions() {
    let scene = scene("write");
    let mut visitors = Vec::from_iter(["admin"].iter().chain(&["maintainer"; 11]).map(|user| scene.signed_in(user)));
    assert_eq!(Vec::from_iter(visitors[..3].iter_mut().map(|it| it.get("/").status)), [200, 401, 200]);
}

#[test]
fn a_failed_lookup_shows_nothing_and_signs_nobody_out() {
    let scene = scene("write");
    let mut visitor = scene.signed_in("maintainer");
    for lookup in ["/permission", "/user"] {
        break_lookups(&scene.hub, lookup);
        scene.hub.advance(MINUTE);
        visitor.get("/rounds/1").assert_is(503, "GitHub cannot tell");
        scene.hub.clear_hook();
        scene.hub.advance(MINUTE);
        assert_eq!(visitor.get("/rounds/1").status, 200);
    }
    scene.hub.clear_log();
    visitor.get("/");
    assert!(scene.hub.requests().is_empty(), "each page costs a lookup");
}

#[test]
fn without_a_login_there_is_no_trace_of_one() {
    let scene = Scene::on_the_web(JOBS, "devices: { board: { ids: [0] } }");
    scene.repo.propose("maintainer", [("kernel.c", "")]);
    scene.settle();
    let mut visitor = scene.stranger();
    for page in ["/", "/rounds/1"].map(|path| visitor.get(path)) {
        assert!(page.status == 200 && !page.body.contains("Sign in") && !page.body.contains(r#"method="post""#));
    }
    for request in ["GET /login", "GET /login/callback", "POST /logout", "POST /rounds/1/retest", "POST /drain"] {
        assert_eq!(visitor.send(request, "", "pool=board&id=0").status, 404, "{request}");
    }
}
