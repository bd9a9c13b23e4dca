"""One message of each type that a DingTalk robot receives."""

from wakeline.testing.visibility import Sample

PICTURE = {"pictureDownloadCode": "old-code", "downloadCode": "picture-code"}


def sample(kind, content, **more):
    return Sample(kind, {"msgtype": kind, "content": content}, **more)


def quoting(name, kind, content):
    replied = {"msgType": kind, "msgId": "msgEarlier==", "senderId": "$:LWCP_v1:$kim", "content": content}
    return Sample(name, {"text": {"content": "这是什么", "isReplyMsg": True, "repliedMsg": replied}})


SAMPLES = [
    sample("picture", PICTURE),
    sample("video", {"duration": "5", "videoType": "mp4", "downloadCode": "video-code"}),
    sample("audio", {"downloadCode": "audio-code", "recognition": "明天 上午 开会"}),
    sample("file", {"spaceId": "223", "fileName": "budget.zip", "downloadCode": "file-code", "fileId": "117"}),
    sample("richText", {"richText": [{"text": "Before it"}, PICTURE | {"type": "picture"}, {"text": "and after"}]}),
    sample("unknownMsgType", {"unknownMsgType": "暂不支持"}, left_out={"unknownMsgType": "type unknownMsgType"}),
    quoting("quoted text", "text", {"text": "The build is red"}),
    quoting("quoted file", "file", {"fileName": "plan.pdf", "downloadCode": "plan-code"}),
    quoting("quoted rich text", "richText", {"richText": [{"msgType": "text", "content": "See the chart"}, PICTURE]}),
]
