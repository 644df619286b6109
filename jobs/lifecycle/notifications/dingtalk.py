"""Apprise's DingTalk service, but reading the answer: DingTalk refuses a message with HTTP 200."""

from typing import Any
from urllib.parse import unquote

import requests
from apprise.plugins.dingtalk import NotifyDingTalk


class DingTalk(NotifyDingTalk):
    def send(self, body: str, title: str = "", *_args: Any, **_kwargs: Any) -> bool:
        """Send a message. Failures are logged in Apprise's own forms, which `problems` reads."""
        content = "\n".join(filter(None, (title, body)))
        try:
            reply = requests.post(
                self.notify_url.format(token=self.token),
                params=self._signature(),
                json={"msgtype": "text", "text": {"content": content}, "at": {"atMobiles": self.targets}},
                timeout=self.request_timeout,
                verify=self.verify_certificate,
                allow_redirects=False,
            )
            answer = reply.json() if reply.status_code == 200 else None
        except requests.RequestException as error:
            self.logger.debug("Socket Exception: %s", error)
            return False
        if not isinstance(answer, dict):
            self.logger.warning("Failed to send DingTalk notification: error=%s.", reply.status_code)
            return False
        if code := answer.get("errcode"):
            self.logger.warning(
                "DingTalk rejected our notification: code=%s msg=%s", code, answer.get("errmsg")
            )
        return not code

    def _signature(self) -> dict[str, str]:
        if not self.secret:
            return {}
        timestamp, quoted = self.get_signature()
        return {"timestamp": timestamp, "sign": unquote(quoted)}  # requests quotes it.
