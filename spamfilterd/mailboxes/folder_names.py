"""The names that mail clients give to folders of unwanted, deleted and outgoing mail.

Files have no special-use flags, so a name is all there is to go by. Never raises.
"""

import base64
import re
import unicodedata

_JUNK = (
    r"junk( ?-?e?-?mail)?|spam|bulk( mail)?|spamverdacht|unerwünscht|(.* )?indésirables?|pourriels?"
    r"|correo no deseado|no deseado|posta indesiderata|indesiderata|lixo eletr[ôó]nico"
    r"|e-mail de lixo|ongewenste e-mail|ongewenst|skräppost|uønsket (e-)?(post|mail)|roskaposti"
    r"|wiadomości-śmieci|nevyžádaná pošta|levélszemét|gereksiz( e-posta)?|спам"
    r"|нежелательная почта|迷惑メール|垃圾邮件|垃圾郵件|스팸함?|정크 메일"
)
_TRASH = (
    r"trash|bin|deleted( items| messages)?|papierkorb|gelöschte \w+|corbeille|éléments supprimés"
    r"|papelera|elementos eliminados|cestino|posta eliminata|lixeira|itens (excluídos|eliminados)"
    r"|prullenbak|verwijderde items|papperskorg(en)?|kosz|koš|корзина|удал[её]нные|ゴミ箱|已删除\w*"
)
_OUTGOING = (
    r"sent([ -]?(items|messages|mail))?|drafts?|outbox|unsent messages"
    r"|gesendete?( elemente| objekte)?|entw(urf|ürfe)|postausgang|brouillons?|(.* )?envoyés"
    r"|borrador(es)?|(elementos |itens )?enviad[oa]s|rascunhos?|posta inviata|inviati|bozze"
    r"|verzonden( items)?|concepten|skickat|utkast|wysłane|отправленные|черновики|送信済み\w*"
    r"|下書き|已发送\w*|草稿箱?"
)
_JUNK_NAME = re.compile(_JUNK)
_NOT_HAM_NAME = re.compile(f"{_JUNK}|{_TRASH}|{_OUTGOING}")
_ENCODED_RUN = re.compile(r"&((?:[A-Za-z0-9+,]{4})*(?:[A-Za-z0-9+,]{2,3})?)-")


def is_junk_folder(name: str) -> bool:
    """`name` is one level of a folder's name."""
    return _JUNK_NAME.fullmatch(_comparable(name)) is not None


def is_not_ham_folder(name: str) -> bool:
    """Whether one level of a folder's name is Junk, Trash, Sent, Drafts or the like."""
    return _NOT_HAM_NAME.fullmatch(_comparable(name)) is not None


def _decode_name(name: str) -> str:
    """From the modified UTF-7 of RFC 3501, section 5.1.3, which Dovecot also uses on disk."""

    def decode(run: re.Match[str]) -> str:
        coded = base64.b64decode(run[1] + "==", altchars=b"+,")
        return coded.decode("utf-16-be", "replace") or "&"

    return _ENCODED_RUN.sub(decode, name)


def _comparable(name: str) -> str:
    return unicodedata.normalize("NFC", _decode_name(name) if "&" in name else name).lower()
