//! Retesting, cancelling, draining and restoring from the dashboard.

use autotester::demo::Access;
use serde_json::{Value, json};

use super::{JOBS, Visitor, break_lookups, scene};
use crate::scene::*;

fn devices(visitor: &mut Visitor) -> Value {
    let overview: Value = visitor.get("/api/overview").body.parse().unwrap();
    overview["devices"].as_array().unwrap().iter().map(|it| json!([it["state"], it["reason"]])).collect()
}

#[test]
fn a_maintainer_retests_and_cancels_under_their_name() {
    let scene = Scene::with_login(JOBS, "write", "", "");
    let pull = scene.repo.propose("maintainer", [("kernel.c", "")]);
    scene.settle();
    let mut reviewer = scene.signed_in("reviewer");
    reviewer.post("/rounds/1/cancel", "").assert_is(409, "nothing to cancel");
    scene.write("hold", "");
    assert_eq!(reviewer.post("/rounds/1/retest-all", "").location(), "../2");
    let round: Value = reviewer.get("/api/rounds/2").body.parse().unwrap();
    assert_eq!(round["request"], json!({ "by": "reviewer", "command": "retest all", "through": "button" }));

    let mut admin = scene.signed_in("admin");
    admin.post("/rounds/1/cancel", "").assert_is(409, "nothing to cancel");
    assert_eq!(admin.post("/rounds/2/cancel", "").location(), "../2");
    scene.settle();
    assert_has(&status_comment(&pull), "Cancelled by admin");
    assert_has(&admin.get("/rounds/2").body, "Cancelled by admin");

    scene.remove("hold");
    assert_eq!(reviewer.post("/rounds/2/retest", "").location(), "../3");
    scene.settle();
    assert_has(&status_comment(&pull), "retest for reviewer");
    assert_eq!(states(&pull)[1], "success");
}

#[test]
fn a_press_is_for_the_head_that_the_page_showed_and_obeys_the_rules_of_the_commands() {
    let scene = Scene::with_login(JOBS, "read", "", "");
    scene.repo.grant("outsider", Access::Read);
    let pull = scene.repo.propose("outsider", [("kernel.c", "")]);
    scene.settle();
    pull.comment("maintainer", &format!("/autotest inspect {}", pull.head()));
    scene.settle();
    let [mut author, mut reader, mut maintainer] = ["outsider", "reader", "maintainer"].map(|it| scene.signed_in(it));
    reader.post("/rounds/1/retest-all", "").assert_is(403, "who may write to the repository");
    for round in 1..=3 {
        assert_eq!(author.post(&format!("/rounds/{round}/retest-all"), "").location(), format!("../{}", round + 1));
        scene.settle();
    }
    author.post("/rounds/4/retest-all", "").assert_is(409, "has had the 3 retests");
    scene.runs();

    pull.label("maintainer", "AT: WIP");
    maintainer.post("/rounds/4/retest-all", "").assert_is(409, "Nothing runs on a draft");
    pull.unlabel("maintainer", "AT: WIP");
    pull.push([("unread.c", "")]);
    maintainer.post("/rounds/4/retest-all", "").assert_is(409, "is no longer the head");
    author.post("/rounds/4/retest-all", "").assert_is(403, "once its head has been inspected");
    assert!(!maintainer.get("/rounds/4").body.contains("Retest all"));
    scene.settle();
    assert_eq!(scene.runs(), [""; 0]);
}

#[test]
fn a_forged_form_does_nothing() {
    let scene = scene("write");
    scene.runs();
    let mut admin = scene.signed_in("admin");
    let (own, others) = (admin.form_token(), scene.signed_in("admin").form_token());
    let foreign = "Origin: http://127.0.0.1:1\r\n";
    for path in ["/rounds/1/retest", "/rounds/1/retest-all", "/rounds/1/cancel", "/drain", "/restore"] {
        for (headers, token) in [("", ""), ("Origin: null\r\n", "guess"), ("", &others), (foreign, &own)] {
            let answer = admin.send(&format!("POST {path}"), headers, &format!("token={token}&pool=board&id=0"));
            answer.assert_is(403, "nothing was done");
        }
        assert_eq!(admin.get(&format!("{path}?token={own}&pool=board&id=0")).status, 405);
    }
    scene.settle();
    assert_eq!((scene.runs().len(), &devices(&mut admin)[0][0]), (0, &json!("free")));
}

#[test]
fn permission_is_looked_up_afresh_for_each_act() {
    let scene = scene("anyone");
    scene.runs();
    let mut admin = scene.signed_in("admin");
    let body = format!("token={}&pool=board&id=0", admin.form_token());
    let mut statuses = || ["POST /rounds/1/retest-all", "POST /drain"].map(|act| admin.send(act, "", &body).status);
    for lookup in ["/permission", "/user"] {
        break_lookups(&scene.hub, lookup);
        assert_eq!(statuses(), [503; 2], "{lookup}");
    }
    scene.hub.clear_hook();
    scene.repo.grant("admin", Access::Read);
    assert_eq!(statuses(), [403; 2]);
    scene.hub.revoke_authorization("admin");
    assert_eq!(statuses(), [401; 2]);
    scene.settle();
    assert_eq!((scene.runs().len(), &devices(&mut scene.signed_in("reader"))[0][0]), (0, &json!("free")));
}

#[test]
fn an_administrator_drains_and_restores_a_device() {
    let scene = Scene::with_login(
        "jobs: [{ name: build, device: { pool: board, count: 2 }, steps: 'true' }]",
        "anyone",
        "",
        "",
    );
    scene.settle();
    let [mut admin, mut maintainer] = ["admin", "maintainer"].map(|user| scene.signed_in(user));
    scene.stranger().send("POST /drain", "", "pool=board&id=1").assert_is(401, "Sign in with GitHub");
    maintainer.post("/drain", "pool=board&id=1").assert_is(403, "Only an administrator");
    assert!(!maintainer.get("/").body.contains("Drain"));
    admin.post("/drain", "pool=board&id=7").assert_is(404, "no such device");

    assert_eq!(admin.post("/drain", "pool=board&id=1&reason=+fan+%3Cb%3E").status, 303);
    assert_eq!(devices(&mut maintainer), json!([["free", null], ["drained", "Drained by admin: fan <b>"]]));
    let pull = scene.repo.propose("maintainer", [("kernel.c", "")]);
    scene.poll();
    assert_eq!((scene.runs().len(), &*states(&pull)[1]), (0, "pending"));

    maintainer.post("/restore", "pool=board&id=1").assert_is(403, "Only an administrator");
    assert_eq!(admin.post("/restore", "pool=board&id=1").status, 303);
    assert_has(&maintainer.get("/").body, "Restored by admin");
    scene.settle();
    assert_eq!(states(&pull)[1], "success");
}
