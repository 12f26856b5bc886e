use super::*;
use crate::click::browser_of;

const BLINK: &str = "AppleWebKit/537.36 (KHTML, like Gecko) Chrome/141.0.0.0";
const WEBKIT: &str = "AppleWebKit/605.1.15 (KHTML, like Gecko)";

fn windows(suffix: &str) -> String {
    format!("Mozilla/5.0 (Windows NT 10.0; Win64; x64) {BLINK} Safari/537.36 {suffix}")
}

fn android(model: &str, suffix: &str) -> String {
    format!("Mozilla/5.0 (Linux; Android 15; {model}) {BLINK} {suffix}")
}

fn web_view(suffix: &str) -> String {
    android("SM-S928B Build/AP3A.240905.015; wv", &format!("Mobile Safari/537.36 {suffix}"))
}

fn iphone(suffix: &str) -> String {
    format!("Mozilla/5.0 (iPhone; CPU iPhone OS 18_6 like Mac OS X) {WEBKIT} Mobile/15E148 {suffix}")
}

fn assert_all(expected: Visitor, user_agents: &[&str]) {
    for user_agent in user_agents {
        assert_eq!(Visitor::from_user_agent(user_agent.as_bytes()), expected, "{user_agent}");
    }
}

#[test]
fn desktop_browsers() {
    assert_all(
        Visitor::Person(Device::Desktop),
        &[
            &windows(""),
            &windows("Edg/141.0.0.0"),
            &windows("OPR/122.0.0.0"),
            &windows("YaBrowser/25.8.0.0"),
            &windows("Slack/4.46.99 Electron/38.1.0"),
            &windows("NetType/WIFI MicroMessenger/7.0.20.1781(0x6700143B) WindowsWechat(0x63090c33)"),
            &format!("Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7) {WEBKIT} Version/26.0 Safari/605.1.15"),
            &format!("Mozilla/5.0 (X11; CrOS x86_64 14541.0.0) {BLINK} Safari/537.36"),
            "Mozilla/5.0 (X11; Ubuntu; Linux x86_64; rv:143.0) Gecko/20100101 Firefox/143.0",
            "Mozilla/4.0 (compatible; MSIE 8.0; Windows NT 6.1; Trident/4.0; .NET4.0C; Tablet PC 2.0)",
        ],
    );
}

#[test]
fn phone_browsers() {
    assert_all(
        Visitor::Person(Device::Mobile),
        &[
            &iphone("Version/26.0 Safari/604.1"),
            &iphone("CriOS/141.0.7390.41 Safari/604.1"),
            &iphone("FxiOS/143.0 Safari/605.1.15"),
            &iphone("Version/18.6 DuckDuckGo/7 Safari/605.1.15"),
            &android("K", "Mobile Safari/537.36"),
            &android("K", "SamsungBrowser/28.0 Mobile Safari/537.36"),
            &android("CUBOT KingKong 9", "Mobile Safari/537.36"),
            &android("Coolpad C35", "Mobile Safari/537.36"),
            "Mozilla/5.0 (Android 15; Mobile; rv:143.0) Gecko/143.0 Firefox/143.0",
            "Mozilla/5.0 (Phone; OpenHarmony 5.0) AppleWebKit/537.36 ArkWeb/4.1.6.1 Mobile",
            "Opera/9.80 (Android; Opera Mini/88.0.2254/191.376; U; en) Presto/2.12.423 Version/12.16",
        ],
    );
}

#[test]
fn browsers_inside_apps() {
    assert_all(
        Visitor::Person(Device::Mobile),
        &[
            &iphone("[FBAN/FBIOS;FBAV/530.0.0.40.70;FBDV/iPhone17,1;FBMD/iPhone;FBSN/iOS;FBID/phone]"),
            &iphone("Instagram 400.0.0.20.80 (iPhone17,1; iOS 18_6; en_US; en; scale=3.00; 1206x2622)"),
            &iphone("Snapchat/13.60.0.40 (like Safari/8621.3.11.10.3, panda)"),
            &iphone("Twitter for iPhone/11.25"),
            &iphone("[LinkedInApp]/9.32.100"),
            &iphone("GSA/388.0.811331708 Safari/604.1"),
            &iphone("Safari Line/15.15.0"),
            &iphone("Weibo (iPhone17,1__weibo__15.9.0__iphone__os18.6)"),
            &iphone("AliApp(DingTalk/7.6.50) com.laiwang.DingTalk/46000000 Channel/201200"),
            &web_view("[FB_IAB/FB4A;FBAV/530.0.0.48.74;]"),
            &web_view("Instagram 400.0.0.49.68 Android (35/15; 450dpi; 1080x2340; samsung; SM-S928B; qcom)"),
            &web_view("musical_ly_2024108030 JsSdk/1.0 Channel/googleplay BytedanceWebview/d8a21c6"),
            &web_view("XWEB/1380187 MicroMessenger/8.0.63.2920(0x28003F3C) WeChat/arm64 NetType/WIFI"),
            &web_view("Telegram-Android/12.0.1 (Samsung SM-S928B; Android 15; SDK 35; HIGH)"),
            &web_view("WA4A/2.25.26.74"),
            &web_view("[Pinterest/Android]"),
            &web_view("KAKAOTALK/25.8.1 (INAPP)"),
        ],
    );
}

#[test]
fn tablets() {
    assert_all(
        Visitor::Person(Device::Tablet),
        &[
            &format!("Mozilla/5.0 (iPad; CPU OS 18_6 like Mac OS X) {WEBKIT} Mobile/15E148 Safari/604.1"),
            &android("K", "Safari/537.36"),
            &android("SM-X710", "Mobile Safari/537.36"),
            &android("KFTRWI", "Silk/138.4.1 Safari/537.36"),
            "Mozilla/5.0 (Android 15; Tablet; rv:143.0) Gecko/143.0 Firefox/143.0",
        ],
    );
}

#[test]
fn televisions_and_consoles() {
    assert_all(
        Visitor::Person(Device::Other),
        &[
            &format!("Mozilla/5.0 (SMART-TV; Linux; Tizen 8.0) {BLINK} TV Safari/537.36"),
            &format!("Mozilla/5.0 (PlayStation; PlayStation 5/2.26) {WEBKIT} Version/13.0 Safari/605.1.15"),
            &android("AFTKA", "Mobile Safari/537.36"),
        ],
    );
}

#[test]
fn crawlers_previews_and_scripts() {
    assert_all(
        Visitor::Bot,
        &[
            "",
            "Mozilla/5.0",
            "curl/8.14.1",
            "node",
            "Go-http-client/2.0",
            "okhttp/5.1.0",
            "python-requests/2.32.5",
            "WhatsApp/2.25.26.74 A",
            "WhatsApp/2.25.26.74 Android",
            "Slackbot-LinkExpanding 1.0 (+https://api.slack.com/robots)",
            "TelegramBot (like TwitterBot)",
            "facebookexternalhit/1.1",
            "Mozilla/5.0 (compatible; Newcomer/1.0; Linux)",
            "Mozilla/5.0 (Windows NT 10.0; Microsoft Windows 10.0.26100; en-US) PowerShell/7.5.3",
            &android("Nexus 5X", "Mobile Safari/537.36 (compatible; Googlebot/2.1)"),
            &iphone("facebookexternalhit/1.1 Facebot Twitterbot/1.0"),
            &iphone("MicroMessenger/8.0.63 mpcrawler"),
            &windows("SkypeUriPreview Preview/0.5"),
            &windows("Unheard-Of/1.0 (+https://unheard.example/about)"),
            &format!("Mozilla/5.0 (X11; Linux x86_64) {WEBKIT} HeadlessChrome/141.0.0.0 Safari/537.36"),
        ],
    );
}

#[test]
fn the_system_is_the_most_particular_one_that_is_named() {
    for (user_agent, os) in [
        (
            "Mozilla/5.0 (iPhone; CPU iPhone OS 17_5 like Mac OS X) AppleWebKit/605.1.15 Mobile/15E148",
            Some(Os::Ios),
        ),
        ("Mozilla/5.0 (iPad; CPU OS 17_5 like Mac OS X) AppleWebKit/605.1.15", Some(Os::Ios)),
        (
            "Mozilla/5.0 (Linux; Android 10; K) AppleWebKit/537.36 Chrome/126.0 Mobile Safari/537.36",
            Some(Os::Android),
        ),
        ("Mozilla/5.0 (Windows NT 10.0; Win64; x64) Gecko/20100101 Firefox/128.0", Some(Os::Windows)),
        (
            "Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7) AppleWebKit/605.1.15 Safari/605.1.15",
            Some(Os::Macos),
        ),
        ("Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0", Some(Os::Linux)),
        ("Mozilla/5.0 (X11; CrOS x86_64 14541.0.0) AppleWebKit/537.36 Chrome/126.0", None),
        ("curl/8.5.0", None),
    ] {
        assert_eq!(Visitor::with_os(user_agent.as_bytes()).1, os, "{user_agent}");
    }
}

#[test]
fn a_browser_for_ios_is_on_ios_though_it_claims_a_mac() {
    let read = |suffix: &str| {
        Visitor::with_os(
            format!("Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7) {WEBKIT} {suffix}").as_bytes(),
        )
    };
    for browser in ["CriOS/130", "FxiOS/132", "EdgiOS/130"] {
        let expected = (Visitor::Person(Device::Tablet), Some(Os::Ios));
        assert_eq!(read(&format!("{browser} Version/11.1.1 Safari/605.1.15")), expected);
    }
    assert_eq!(read("Mobile/15E148").1, Some(Os::Ios));
    assert_eq!(read("Version/26.0 Safari/605.1.15").1, Some(Os::Macos));
}

#[test]
fn the_browser_is_the_app_or_the_most_particular_one_that_is_named() {
    let mac = |suffix| format!("Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7) {WEBKIT} {suffix}");
    for (user_agent, browser) in [
        (windows(""), "chrome"),
        (android("moto g(60)", "Mobile Safari/537.36"), "chrome"),
        (iphone("CriOS/141.0.7390.41 Safari/604.1"), "chrome"),
        (mac("CriOS/130 Version/11.1.1 Safari/605.1.15"), "chrome"),
        (iphone("Version/26.0 Safari/604.1"), "safari"),
        (mac("Version/26.0 Safari/605.1.15"), "safari"),
        ("Mozilla/5.0 (X11; Ubuntu; Linux x86_64; rv:143.0) Gecko/20100101 Firefox/143.0".into(), "firefox"),
        (iphone("FxiOS/143.0 Safari/605.1.15"), "firefox"),
        (windows("Edg/141.0.0.0"), "edge"),
        (iphone("Version/18.0 EdgiOS/141.0 Safari/605.1.15"), "edge"),
        (android("K", "SamsungBrowser/28.0 Mobile Safari/537.36"), "samsung"),
        (windows("OPR/122.0.0.0"), "opera"),
        (iphone("Instagram 400.0.0.20.80 (iPhone17,1; iOS 18_6; en_US) [FBAN/x]"), "instagram"),
        (web_view("[FB_IAB/FB4A;FBAV/530.0.0.48.74;]"), "facebook"),
        (web_view("[FB_IAB/Orca-Android;FBAV/530.0.0.48.74;]"), "messenger"),
        (iphone("[LinkedInApp]/9.32.100"), "linkedin"),
        (web_view("musical_ly_2024108030 JsSdk/1.0 BytedanceWebview/d8a21c6"), "tiktok"),
        (iphone("Snapchat/13.60.0.40 (like Safari/8621.3.11.10.3, panda)"), "snapchat"),
        (web_view("XWEB/1380187 MicroMessenger/8.0.63.2920(0x28003F3C) WeChat/arm64"), "wechat"),
        (iphone("Safari Line/15.15.0"), "line"),
        (iphone("GSA/388.0.811331708 Safari/604.1"), "google"),
        (web_view(""), "other"),
        (iphone(""), "other"),
        (windows("Unheard-Of/1.0"), "other"),
        (String::new(), "other"),
    ] {
        assert_eq!(browser_of(user_agent.as_bytes()), browser, "{user_agent}");
    }
}
