### French. Model-translated from en.ftl, and not reviewed by a native speaker.

continue = Continuer

not-found-title = Lien introuvable
not-found-text = Vérifiez que l’adresse ne contient pas de faute de frappe. Le lien a peut-être aussi expiré.
unavailable-title = Veuillez réessayer
unavailable-text = Ce lien ne peut pas être consulté pour le moment.

password-title = Ce lien est protégé par un mot de passe
password-label = Mot de passe
password-wrong = Ce mot de passe est incorrect. Veuillez réessayer.
password-wait =
    Il y a eu trop de tentatives. Veuillez patienter { $count ->
        [one] { $count } seconde
       *[other] { $count } secondes
    }, puis réessayer.

limited-title = Ouvrir ce lien
limited-text = Il ne peut être ouvert qu’un nombre limité de fois. En continuant, vous utilisez une de ces ouvertures.

about-title = À propos de ce lien
about-leads-to = Destination
about-hidden-by-password = Non affichée, car le lien est protégé par un mot de passe.
about-hidden-by-limit = Non affichée, car le nombre de visites du lien est limité.
about-editable = Modifiable
about-editable-text = Son propriétaire peut changer sa destination.
about-fixed = Fixe
about-fixed-text = Personne ne peut changer sa destination.
about-last-changed = Dernière modification
about-never-changed = lors de sa création
about-changes =
    { $count ->
        [one] Modifié une fois
       *[other] Modifié { $count } fois
    }
about-earlier-changes = et { $count } fois auparavant
about-created = Création
time =
    { $day } { $month ->
        [1] janvier
        [2] février
        [3] mars
        [4] avril
        [5] mai
        [6] juin
        [7] juillet
        [8] août
        [9] septembre
        [10] octobre
        [11] novembre
       *[12] décembre
    } { $year } à { $clock } UTC

rule-for = pour { $conditions }
rule-everyone-else = pour tous les autres
rule-and = { $first }, { $second }
rule-or = ou
rule-os = le système { $values }
rule-device = l’appareil { $values }
rule-country = le pays { $values }
rule-language = la langue { $values }
rule-percent = { $count } % des visiteurs
device-desktop = ordinateur
device-mobile = mobile
device-tablet = tablette
device-other = autre
