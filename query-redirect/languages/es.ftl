### Spanish. Model-translated from en.ftl, and not reviewed by a native speaker.

continue = Continuar

not-found-title = Enlace no encontrado
not-found-text = Compruebe que la dirección esté bien escrita. También es posible que el enlace haya caducado.
unavailable-title = Vuelva a intentarlo
unavailable-text = No se puede consultar este enlace en este momento.

password-title = Este enlace requiere una contraseña
password-label = Contraseña
password-wrong = La contraseña no es correcta. Vuelva a intentarlo.
password-wait =
    Ha habido demasiados intentos. Espere { $count ->
        [one] { $count } segundo
       *[other] { $count } segundos
    } y vuelva a intentarlo.

limited-title = Abrir este enlace
limited-text = Solo se puede abrir un número limitado de veces. Al continuar, usará una de ellas.

about-title = Acerca de este enlace
about-leads-to = Destino
about-hidden-by-password = No se muestra porque el enlace requiere una contraseña.
about-hidden-by-limit = No se muestra porque el enlace tiene un número limitado de visitas.
about-editable = Editable
about-editable-text = Su propietario puede cambiar el destino.
about-fixed = Fijo
about-fixed-text = Nadie puede cambiar el destino.
about-last-changed = Último cambio
about-never-changed = cuando se creó
about-changes =
    { $count ->
        [one] Cambiado una vez
       *[other] Cambiado { $count } veces
    }
about-earlier-changes =
    { $count ->
        [one] y un cambio anterior
       *[other] y { $count } cambios anteriores
    }
about-created = Creado
time =
    { $day } de { $month ->
        [1] enero
        [2] febrero
        [3] marzo
        [4] abril
        [5] mayo
        [6] junio
        [7] julio
        [8] agosto
        [9] septiembre
        [10] octubre
        [11] noviembre
       *[12] diciembre
    } de { $year }, { $clock } UTC

rule-for = para { $conditions }
rule-everyone-else = para todos los demás
rule-and = { $first }, { $second }
rule-or = o
rule-os = el sistema { $values }
rule-device = el dispositivo { $values }
rule-country = el país { $values }
rule-language = el idioma { $values }
rule-percent = el { $count } % de los visitantes
device-desktop = de escritorio
device-mobile = móvil
device-tablet = tableta
device-other = de otro tipo
