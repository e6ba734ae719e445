"""An Ansible callback that prints each task's name and outcome as a line of JSON."""

import json

from ansible.plugins.callback import CallbackBase


class CallbackModule(CallbackBase):
    CALLBACK_VERSION, CALLBACK_TYPE, CALLBACK_NAME = 2.0, "stdout", "outcomes"

    def tell(self, result, status):
        if result._task.action != "gather_facts":
            name = result._task.name or result._task.action.rpartition(".")[2]
            print(json.dumps([name, status, str(result._result.get("msg"))]))

    def v2_runner_on_ok(self, result):
        self.tell(result, "changed" if result._result.get("changed") else "ok")

    def v2_runner_on_failed(self, result, ignore_errors=False):
        self.tell(result, "ignored" if ignore_errors else "failed")

    def v2_runner_on_skipped(self, result):
        self.tell(result, "skipped")

    def v2_runner_on_unreachable(self, result):
        self.tell(result, "unreachable")
