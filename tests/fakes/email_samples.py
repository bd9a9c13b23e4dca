"""Mails of each shape that clients write. `mime` is the mail, with a field for each thing that a reader sees."""

from wakeline.testing.visibility import Sample

_MIXED = "Subject: Files\nContent-Type: multipart/mixed; boundary=b\n\n--b\n\n{text}\n--b\n"

SAMPLES = [
    Sample(
        "html",
        {
            "mime": "Subject: {subject}\nCc: {cc}\nContent-Type: text/html; charset=utf-8\n\n<p>{text} <a href='{url}'>"
            "{label}</a></p><table><tr><td>{cell}</td></tr></table><img src='cid:1' alt='{alt}'><ul><li>{item}</ul>",
            "subject": "Quarterly figures",
            "cc": "bob@others.test",
            "text": "Please read",
            "url": "https://example.com/report",
            "label": "the report",
            "cell": "Revenue 12",
            "alt": "a chart",
            "item": "First point",
        },
    ),
    Sample(
        "reply",
        {
            "mime": "In-Reply-To: <1@people.test>\n\n{text}\n\n-- \n{signature}\n\n{attribution}\n> {quoted}\n",
            "text": "Agreed",
            "signature": "Ann from Accounts",
            "attribution": "On 3 Jan 2027, Bob wrote:",
            "quoted": "Shall we ship",
        },
    ),
    Sample(
        "forward",
        {
            "mime": "Subject: Fwd: Bill\n\n{text}\n\n----- Forwarded message -----\nFrom: {author}\n\n{inner}\n",
            "text": "Pay this",
            "author": "Billing",
            "inner": "You owe us",
        },
    ),
    Sample(
        "attached mail",
        {
            "mime": _MIXED + "Content-Type: message/rfc822\n\nFrom: {author}\nSubject: {subject}\n\n{inner}\n--b--\n",
            "text": "See below",
            "author": "carol@others.test",
            "subject": "The outage",
            "inner": "It began at noon",
        },
    ),
    Sample(
        "file",
        {
            "mime": _MIXED + 'Content-Type: application/pdf; name="{name}"\n\n%PDF\n--b--\n',
            "text": "Attached",
            "name": "minutes.pdf",
        },
    ),
    Sample(
        "encrypted",
        {"mime": "Content-Type: application/pkcs7-mime\n\n{cipher}\n", "cipher": "MIAGCSqGSIb3"},
        left_out={"cipher": "an encrypted mail"},
    ),
]
