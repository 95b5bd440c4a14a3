//! The page, as a person uses it.

use rootwise::Target;

use super::chromium::Chromium;
use super::findings::{damaged, forget_roots};
use super::{crowded, page_of};
use crate::listings::{HOSTILE, SHOWN};

const PAIR: &str = "
    layout Pair { first: ref, second: ref }
    extern func make() -> ref
    func pair() -> ref {
        first = call @make()
        second = call @make()
        pair = new Pair
        store.ref [pair + Pair.first], first
        store.ref [pair + Pair.second], second
        return pair
    }
    func caller() -> ref { return (call @pair()) }";

#[test]
#[ignore = "it needs Chromium; scripts/test-all runs it"]
fn in_a_browser() {
    let browser = &mut Chromium::start();
    browser.open(&page_of(PAIR, &["--target", "x64", "--no-inline"]).1);
    a_click_selects_a_value_everywhere(browser);
    the_keys_do_as_much(browser);
    names_stay_text(browser);
    a_finding_is_in_place(browser);
    a_large_function_is_drawn_where_it_is_seen(browser);
}

fn a_click_selects_a_value_everywhere(browser: &mut Chromium) {
    assert!(browser.texts(".selected").is_empty());
    browser.press("a");
    for (selector, text) in [(".pass .d", "first"), ("#assembly .r", "rbx"), (".bar", "first")] {
        browser.click(selector, text);
        assert_eq!(browser.texts(".pass .selected"), ["first"; 2 * 6]);
        assert_eq!(browser.texts("#assembly .row .selected"), ["rbx", "rax", "rbx"]);
        assert_eq!(browser.texts(".bar.selected span"), ["first"; 3]);
        let lanes = "[...document.querySelectorAll('.root.selected')].map(it => it.title).join()";
        assert_eq!(browser.evaluate(lanes), "rax ref: first,rbx ref: first,rbx ref: first");
        browser.press("Escape");
        assert!(browser.texts(".selected").is_empty());
    }
    browser.click(".root", "R");
    assert_eq!(browser.texts("#status bdi"), ["first"]);
}

fn the_keys_do_as_much(browser: &mut Chromium) {
    browser.press("/ c a l Enter");
    assert_eq!(
        (browser.texts("h1"), browser.texts("nav bdi")),
        (vec!["caller".into()], vec!["caller".into()])
    );
    browser.press("ArrowDown j ArrowRight l Enter");
    assert_eq!(browser.texts("h1"), ["pair"]);
    browser.press("j j j n");
    assert_eq!(browser.texts("#status bdi"), ["second"]);
    assert!(browser.texts(":focus .cursor")[0].contains("store.ref"));

    let paper = "getComputedStyle(document.body).backgroundColor";
    let before = browser.evaluate(paper);
    browser.press("t");
    assert_ne!(browser.evaluate(paper), before);
}

fn names_stay_text(browser: &mut Chromium) {
    browser.open(&page_of(HOSTILE, &["--no-inline"]).1);
    assert_eq!(browser.texts("h1"), [format!("f{SHOWN}")]);
    assert!(browser.texts("#assembly .l").contains(&format!(".b{SHOWN}")));
    let value = browser.texts(".pass .d").remove(0);
    browser.click(".pass .d", &value);
    assert!(value.contains("<img") && browser.texts(".bar.selected span").contains(&value));
    assert_eq!(browser.evaluate("document.images.length"), 0);
    assert_eq!(
        browser.evaluate(r"/[\x1b\u202e]/.test(document.title + document.body.innerText)"),
        false
    );
}

fn a_finding_is_in_place(browser: &mut Chromium) {
    browser.open(&damaged(Target::X64, forget_roots(true)).0);
    assert_eq!(browser.texts("h1, #verdict"), ["faulty", "1 finding"]);
    assert!(browser.texts("#findings button")[0].contains("leaves out"));
    let rows = browser.texts(".row.faulty, .row.faulty + .note");
    let [_, _, call, note, _, _] = &rows[..] else { panic!("{rows:?}") };
    assert!(call.ends_with("call collect") && note.contains("is not reported"), "{rows:?}");
}

fn a_large_function_is_drawn_where_it_is_seen(browser: &mut Chromium) {
    browser.open(&page_of(&format!("extern func make() -> ref\n{}", crowded("f", 600)), &[]).1);
    assert!(!browser.texts(".pass .u").contains(&"r599".into()));
    browser.press("End k k ArrowRight");
    assert_eq!(browser.texts(":focus .cursor .selected"), ["r599"]);
    assert!(
        !browser.texts(".root.selected").is_empty() && !browser.texts(".bar.selected").is_empty()
    );
}
