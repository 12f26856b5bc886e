### The pages that visitors see, in English. Written by a language model; the other files are model-translated from this one.
###
### To add a language, copy this file to TAG.ftl in the directory of --languages-dir, and translate what follows each "=".
### The syntax is Fluent's: https://projectfluent.org/. Messages are plain text, and any HTML in them is shown as it is.

# ltr, rtl, or auto for the direction that the language's tag implies.
direction = auto
continue = Continue

## For an alias that is unknown or has ended, and for an outage.

not-found-title = Link not found
not-found-text = Check the address for typing mistakes. The link may also have ended.
unavailable-title = Please try again
unavailable-text = This link cannot be looked up right now.

## Before a link with a password.

password-title = This link needs a password
password-label = Password
password-wrong = That is not the password. Please try again.
password-wait =
    There have been too many attempts. Please wait { $count ->
        [one] { $count } second
       *[other] { $count } seconds
    } and try again.

## Before a link with a limit on visits.

limited-title = Open this link
limited-text = It can be opened only a limited number of times. Continuing uses one of them.

## The page at a short URL with "+".

about-title = About this link
about-leads-to = Leads to
about-hidden-by-password = Not shown, since the link needs a password.
about-hidden-by-limit = Not shown, since the link has a limited number of visits.
about-editable = Editable
about-editable-text = Its owner can change where it leads.
about-fixed = Fixed
about-fixed-text = Nobody can change where it leads.
about-last-changed = Last changed
about-never-changed = when it was created
about-changes =
    { $count ->
        [one] Changed once
       *[other] Changed { $count } times
    }
# Beneath the times of the latest changes.
about-earlier-changes = and { $count } earlier
about-created = Created
# $month is a number from 1 to 12, and $clock is a time such as 09:30.
time =
    { $day } { $month ->
        [1] January
        [2] February
        [3] March
        [4] April
        [5] May
        [6] June
        [7] July
        [8] August
        [9] September
        [10] October
        [11] November
       *[12] December
    } { $year }, { $clock } UTC

## Whom a destination is for, as in "for system ios or android, country DE".

rule-for = for { $conditions }
rule-everyone-else = for everyone else
rule-and = { $first }, { $second }
rule-or = or
rule-os = system { $values }
rule-device = device { $values }
rule-country = country { $values }
rule-language = language { $values }
rule-percent = { $count }% of visitors
device-desktop = desktop
device-mobile = mobile
device-tablet = tablet
device-other = other
