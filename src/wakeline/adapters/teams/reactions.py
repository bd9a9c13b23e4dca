"""Maps between emoji and the ids in Microsoft's "Teams Reactions Reference", which follow no rule."""

import re

from wakeline.adapters.api import Permanent, emoji_character

_NAMED = """
    👍=like ❤️=heart 😆=laugh 😮=surprised 🙁=sad 😠=angry 🚀=launch 😄=grinningfacewithsmilingeyes
    😅=sweatgrinning 🤣=rofl 😂=cwl 🙂=smile 🙃=upsidedownface 🫠=meltingface 😉=wink 😊=smileeyes 😇=angel
    🥰=inlove 😍=hearteyes 🤩=stareyes 😗=kiss ☺️=mmm 🥲=smilingfacewithtear 😋=tongueout 😜=winktongueout
    😝=squintingfacewithtongue 🤭=giggle 🫢=handovermouth 🫣=peekingeye 🤫=lipssealed 🤔=think 🫡=salute
    🤨=wonder 😐=speechless 😑=expressionless 😶=blankface 😏=smirk 😒=unamused 🙄=dull 😌=relieved 😔=pensive
    😪=sleepy 😴=sleepingface 🤒=ill 🤮=puke 🥶=shivering 🥳=party 😎=cool 🤓=nerdy 😕=confused 🫤=diagonalmouth
    😧=worry 🥹=faceholdingbacktears 😨=fearful 😢=cry 😭=loudlycrying 😱=screamingfear 😖=veryconfused
    😞=disappointed 😓=sweat 😩=weary 😡=angryface 🤬=swear 😈=devil 💀=skull 💩=poop 👻=ghost 🤖=smilerobot
    😺=smilecat 🙉=hearnoevil 🙈=seenoevil 🙊=speaknoevil 💖=sparklingheart 💕=twohearts 💔=brokenheart
    🧡=heartorange 💛=heartyellow 💚=heartgreen 💙=heartblue 💜=heartpurple 🖤=heartblack 🤍=heartwhite 💣=bomb
    💬=speechbubble 🤦=facepalm 👏=clap 🎁=gift 🏆=trophy 🥇=goldmedal 🥈=silvermedal 🥉=bronzemedal 🎯=target
    🪄=magicwand 🎆=fireworks ♻️=recycle ⭐=star 🌞=sun 🌈=rainbow ❄️=snowflake 🔥=fire 💎=diamond 🔔=bell
    🎵=music 📱=phone 💻=computer 0️⃣=keycapdigitzero 1️⃣=keycapdigitone 2️⃣=keycapdigittwo
    3️⃣=keycapdigitthree 4️⃣=keycapdigitfour 5️⃣=keycapdigitfive 6️⃣=keycapdigitsix 7️⃣=keycapdigitseven
    8️⃣=keycapdigiteight 9️⃣=keycapdigitnine
"""
# These take a skin tone.
_GESTURES = """
    👍=yes 👎=no 👏=clappinghands 👌=ok 👋=1f44b_wavinghand ✋=270b_raisedhand 🖖=vulcansalute 🤌=pinchedfingers
    ✌️=victory 🤞=crossedfingers 🤘=1f918_signofthehorns 🤙=1f919_callmehand 👈=pointleftindex
    👉=pointrightindex 👆=1f446_backhandindexpointingup 👇=pointdownindex ☝️=pointupindex ✊=raisedfist
    👊=1f44a_oncomingfist 🙌=handsinair 🫶=hearthands 🤝=handshake 🙏=praying ✍️=270d_writinghand 💪=muscle
    🙋=happy_person_raising_one_hand 🙆=1f646_persongesturingok 🙅=1f645_facewithnogoodgesture
"""
# These begin with their emoji's code point.
_CODED = """
    1f603_grinningfacewithbigeyes 1f601_beamingfacewithsmilingeyes 1f618_facethrowingakiss 1f61b_facewithtongue
    1f92a_zanyface 1f911_moneymouthface 1f917_huggingface 1f910_zippermouthface 1f62c_grimacingface 1f635_dizzyface
    1f92f_explodinghead 1f9d0_facewithmonocle 2639_frowningface 1f632_astonishedface 1f97a_pleadingface
    1f62b_tiredface 1f971_yawningface 1f624_facewithlookoftriumph 1f921_clownface 1f4af_hundredpointssymbol
    1f4a5_collisionsymbol 1f4ad_thoughtballoon 1f4a4_zzz 1f9e0_brain 1f440_eyes 2728_sparkles 1f388_balloon
    1f389_partypopper 1f38a_confettiball 1f3ab_ticket 1f3c5_sportsmedal 1f9e9_jigsaw 1f3a8_artistpalette
    1f9f5_thread 26a0_warningsign 26d4_noentry 1f6ab_noentrysign 2b06_upwardsblackarrow 27a1_blackrightwardsarrow
    2b07_downwardsblackarrow 2b05_leftwardsblackarrow 1f504_refresh 1f51c_soon 1f501_repeat
    25b6_blackrightpointingtriangle 23f8_doubleverticalbar 23f9_blacksquareforstop 2716_heavymultiplicationx
    2795_heavyplussign 2796_heavyminussign 203c_doubleexclamationmark 2753_blackquestionmarkornament
    2757_heavyexclamationmarksymbol 2b55_heavylargecircle 2705_whiteheavycheckmark 2611_ballotboxwithcheck
    2714_heavycheckmark 274c_crossmark 274e_negativesquaredcrossmark 1f51f_keycapten 2139_informationsource
    1f195_squarednew 1f197_squaredok 1f198_squaredsos 1f534_largeredcircle 1f7e0_orangecircle 1f7e1_yellowcircle
    1f7e2_greencircle 1f535_largebluecircle 231b_hourglassdone 23f0_alarmclock 23f1_stopwatch 1f31f_glowingstar
    26a1_highvoltagesign 1f4e2_publicaddressloudspeaker 1f4e3_cheeringmegaphone 1f50d_magnifiertiltedleft
    1f50e_magnifiertiltedright 1f4a1_electriclightbulb 1f4d6_openbook 1f4da_books 1f4c4_pagefacingup 1f516_bookmark
    1f4b0_moneybag 1f4e7_email 1f4e6_package 270f_pencil 1f4dd_memo 1f4c1_filefolder 1f4c5_calendar
    1f4c8_chartwithupwardstrend 1f4c9_chartwithdownwardstrend 1f4ca_barchart 1f4cb_clipboard 1f4cc_pushpin
    1f4ce_paperclip 1f5d1_wastebasket 1f512_locked 1f513_unlocked 1f511_key 1f528_hammer 1f6e0_hammerandwrench
    1f6e1_shield 1f527_wrench 2699_gear 1f517_linksymbol 1f9ea_testtube 1f9f9_broom
"""
_CODE_POINTS = re.compile(r"((?:(?:1f[0-9a-f]{3}|[0-3][0-9a-f]{3})_)+)\w+")
_TONES = "🏻🏼🏽🏾🏿"
_TONE_SUFFIX = re.compile(r"-tone([1-5])\Z")
_EMOJI_STYLE = "\ufe0f"


def _pairs(table: str) -> dict[str, str]:
    return {reaction_id: character for character, _, reaction_id in (pair.partition("=") for pair in table.split())}


def _decoded(reaction_id: str) -> str | None:
    coded = _CODE_POINTS.fullmatch(reaction_id)
    return "".join(chr(int(point, 16)) for point in coded[1].split("_")[:-1]) if coded else None


def _bare(character: str) -> str:
    return "".join(point for point in character if point not in _TONES + _EMOJI_STYLE)


_CHARACTERS = _pairs(_GESTURES) | _pairs(_NAMED) | {each: _decoded(each) or "" for each in _CODED.split()}
_IDS = {_bare(character): reaction_id for reaction_id, character in _CHARACTERS.items()}
_GESTURE_IDS = {_bare(character): reaction_id for reaction_id, character in _pairs(_GESTURES).items()}


def to_teams(reaction: str) -> str:
    """A word that is no emoji's name is taken for one of Teams' own ids."""
    character = emoji_character(reaction)
    if character.isascii():
        return character
    bare, tones = _bare(character), [_TONES.index(point) + 1 for point in character if point in _TONES]
    if tones and bare in _GESTURE_IDS:
        return f"{_GESTURE_IDS[bare]}-tone{tones[0]}"
    if bare in _IDS:
        return _IDS[bare]
    if reaction.strip(":") in _CHARACTERS:
        return reaction.strip(":")
    raise Permanent(f"Wakeline knows no Teams reaction for {character}. Use a common one, such as 👍, ✅ or 👀")


def from_teams(reaction_id: str) -> str:
    """An id that is not known is returned as it is."""
    plain, tone = _TONE_SUFFIX.sub("", reaction_id), _TONE_SUFFIX.search(reaction_id)
    character = _CHARACTERS.get(plain) or _decoded(plain)
    if character is None:
        return reaction_id
    return character[0] + _TONES[int(tone[1]) - 1] + character[1:].lstrip(_EMOJI_STYLE) if tone else character
