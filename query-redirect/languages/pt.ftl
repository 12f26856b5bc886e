### Portuguese, as written in Brazil. Model-translated from en.ftl, and not reviewed by a native speaker.

continue = Continuar

not-found-title = Link não encontrado
not-found-text = Verifique se há erros de digitação no endereço. O link também pode ter expirado.
unavailable-title = Tente novamente
unavailable-text = Não é possível consultar este link no momento.

password-title = Este link exige uma senha
password-label = Senha
password-wrong = A senha está incorreta. Tente novamente.
password-wait =
    Houve muitas tentativas. Aguarde { $count ->
        [one] { $count } segundo
       *[other] { $count } segundos
    } e tente novamente.

limited-title = Abrir este link
limited-text = Ele só pode ser aberto um número limitado de vezes. Ao continuar, você usa uma delas.

about-title = Sobre este link
about-leads-to = Destino
about-hidden-by-password = Não é exibido porque o link exige uma senha.
about-hidden-by-limit = Não é exibido porque o link tem um número limitado de visitas.
about-editable = Editável
about-editable-text = O proprietário pode alterar o destino.
about-fixed = Fixo
about-fixed-text = Ninguém pode alterar o destino.
about-last-changed = Última alteração
about-never-changed = quando foi criado
about-changes =
    { $count ->
        [one] Alterado uma vez
       *[other] Alterado { $count } vezes
    }
about-earlier-changes =
    { $count ->
        [one] e uma alteração anterior
       *[other] e { $count } alterações anteriores
    }
about-created = Criado
time =
    { $day } de { $month ->
        [1] janeiro
        [2] fevereiro
        [3] março
        [4] abril
        [5] maio
        [6] junho
        [7] julho
        [8] agosto
        [9] setembro
        [10] outubro
        [11] novembro
       *[12] dezembro
    } de { $year }, { $clock } UTC

rule-for = para { $conditions }
rule-everyone-else = para todos os outros
rule-and = { $first }, { $second }
rule-or = ou
rule-os = o sistema { $values }
rule-device = o dispositivo { $values }
rule-country = o país { $values }
rule-language = o idioma { $values }
rule-percent = { $count }% dos visitantes
device-desktop = computador
device-mobile = celular
device-tablet = tablet
device-other = de outro tipo
