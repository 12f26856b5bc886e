### Japanese. Model-translated from en.ftl, and not reviewed by a native speaker.

continue = 続行

not-found-title = リンクが見つかりません
not-found-text = アドレスに入力ミスがないかご確認ください。リンクの公開が終了している可能性もあります。
unavailable-title = もう一度お試しください
unavailable-text = 現在、このリンクを確認できません。

password-title = このリンクにはパスワードが必要です
password-label = パスワード
password-wrong = パスワードが違います。もう一度お試しください。
password-wait = 試行回数が多すぎます。{ $count }秒待ってから、もう一度お試しください。

limited-title = このリンクを開く
limited-text = このリンクは開ける回数が限られています。続行すると1回分が使われます。

about-title = このリンクについて
about-leads-to = リンク先
about-hidden-by-password = パスワードが必要なリンクのため、表示されません。
about-hidden-by-limit = アクセス回数に制限があるリンクのため、表示されません。
about-editable = 変更可能
about-editable-text = 所有者はリンク先を変更できます。
about-fixed = 固定
about-fixed-text = リンク先は誰も変更できません。
about-last-changed = 最終変更
about-never-changed = 作成時
about-changes = 変更回数：{ $count }回
about-earlier-changes = それ以前に{ $count }回
about-created = 作成日時
time = { $year }年{ $month }月{ $day }日 { $clock } UTC

rule-for = 対象：{ $conditions }
rule-everyone-else = 対象：その他すべての訪問者
rule-and = { $first }、{ $second }
rule-or = または
rule-os = OSが { $values }
rule-device = 端末が { $values }
rule-country = 国が { $values }
rule-language = 言語が { $values }
rule-percent = 訪問者の{ $count }%
device-desktop = パソコン
device-mobile = スマートフォン
device-tablet = タブレット
device-other = その他
