### German. Model-translated from en.ftl, and not reviewed by a native speaker.

continue = Weiter

not-found-title = Link nicht gefunden
not-found-text = Prüfen Sie die Adresse auf Tippfehler. Der Link kann auch abgelaufen sein.
unavailable-title = Bitte versuchen Sie es erneut
unavailable-text = Dieser Link kann gerade nicht abgerufen werden.

password-title = Dieser Link erfordert ein Passwort
password-label = Passwort
password-wrong = Das Passwort ist falsch. Bitte versuchen Sie es erneut.
password-wait =
    Es gab zu viele Versuche. Bitte warten Sie { $count ->
        [one] { $count } Sekunde
       *[other] { $count } Sekunden
    } und versuchen Sie es erneut.

limited-title = Diesen Link öffnen
limited-text = Er lässt sich nur begrenzt oft öffnen. Wenn Sie fortfahren, wird ein Aufruf verbraucht.

about-title = Über diesen Link
about-leads-to = Führt zu
about-hidden-by-password = Wird nicht angezeigt, da der Link ein Passwort erfordert.
about-hidden-by-limit = Wird nicht angezeigt, da der Link nur begrenzt oft geöffnet werden kann.
about-editable = Änderbar
about-editable-text = Der Inhaber kann ändern, wohin der Link führt.
about-fixed = Unveränderlich
about-fixed-text = Niemand kann ändern, wohin der Link führt.
about-last-changed = Zuletzt geändert
about-never-changed = bei der Erstellung
about-changes =
    { $count ->
        [one] Einmal geändert
       *[other] { $count }-mal geändert
    }
about-earlier-changes = und { $count }-mal davor
about-created = Erstellt
time =
    { $day }. { $month ->
        [1] Januar
        [2] Februar
        [3] März
        [4] April
        [5] Mai
        [6] Juni
        [7] Juli
        [8] August
        [9] September
        [10] Oktober
        [11] November
       *[12] Dezember
    } { $year }, { $clock } UTC

rule-for = für { $conditions }
rule-everyone-else = für alle anderen
rule-and = { $first }, { $second }
rule-or = oder
rule-os = System { $values }
rule-device = Gerät { $values }
rule-country = Land { $values }
rule-language = Sprache { $values }
rule-percent = { $count } % der Besucher
device-desktop = Computer
device-mobile = Smartphone
device-tablet = Tablet
device-other = Sonstige
