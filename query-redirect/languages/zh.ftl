### Chinese, in simplified characters. Model-translated from en.ftl, and not reviewed by a native speaker.

continue = 继续

not-found-title = 找不到链接
not-found-text = 请检查网址是否输入有误。该链接也可能已失效。
unavailable-title = 请重试
unavailable-text = 暂时无法查询此链接。

password-title = 此链接需要密码
password-label = 密码
password-wrong = 密码不正确，请重试。
password-wait = 尝试次数过多，请等待 { $count } 秒后重试。

limited-title = 打开此链接
limited-text = 此链接的打开次数有限，继续将用掉一次。

about-title = 关于此链接
about-leads-to = 目标地址
about-hidden-by-password = 此链接需要密码，因此不予显示。
about-hidden-by-limit = 此链接的访问次数有限，因此不予显示。
about-editable = 可修改
about-editable-text = 所有者可以更改其目标地址。
about-fixed = 固定
about-fixed-text = 任何人都无法更改其目标地址。
about-last-changed = 最近更改
about-never-changed = 即创建时
about-changes = 已更改 { $count } 次
about-earlier-changes = 此前还有 { $count } 次
about-created = 创建时间
time = { $year }年{ $month }月{ $day }日 { $clock } UTC

rule-for = 适用于：{ $conditions }
rule-everyone-else = 适用于：其他所有访客
rule-and = { $first }，{ $second }
rule-or = 或
rule-os = 系统为 { $values }
rule-device = 设备为 { $values }
rule-country = 国家或地区为 { $values }
rule-language = 语言为 { $values }
rule-percent = { $count }% 的访客
device-desktop = 电脑
device-mobile = 手机
device-tablet = 平板电脑
device-other = 其他
