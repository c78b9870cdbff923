"""A mail server that can be slow to answer."""
import asyncio
import email
import threading

from aiosmtpd.controller import Controller

from .lab import free_port


class MailServer:
    def __init__(self, lab):
        self.mails = []
        self.offered = 0
        self.takes_recipients, self.confirms = threading.Event(), threading.Event()
        controller = Controller(self, hostname="127.0.0.1", port=free_port())
        controller.start()
        self.answer_everything()
        lab.cleanups += [self.answer_everything, controller.stop]
        self.flags = ("--smtp", f"smtp://127.0.0.1:{controller.port}", "--smtp-from", "ci@example.invalid")

    def answer_everything(self):
        self.takes_recipients.set()
        self.confirms.set()

    async def handle_RCPT(self, server, session, envelope, address, options):
        self.offered += 1
        await asyncio.to_thread(self.takes_recipients.wait)
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.mails.append(email.message_from_bytes(envelope.content))
        await asyncio.to_thread(self.confirms.wait)
        return "250 OK"
