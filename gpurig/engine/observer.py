"""Gives modules their Host: scopes, views and supplies, all through one session."""

import dataclasses
import re
from typing import Any

from gpurig.engine.session import Session
from gpurig.errors import TaskError
from gpurig.inputs.job import ScopeFlags
from gpurig.planning.changes import Outcome, Program
from gpurig.planning.host import Host, Index, Member, Source, Wheel, absolute_path
from gpurig.planning.scope import Account, Scope
from gpurig.planning.view import Look, Overlay, View
from gpurig.sources.store import Store, wrong_checksum


class Scopes:
    def __init__(self, session: Session, flags: ScopeFlags) -> None:
        self._session, self._flags = session, flags
        machine = session.machine
        self._accounts = {None: machine.login, machine.login.name: machine.login, machine.account.name: machine.account}

    def of(self, run_as: str | None) -> Scope:
        account = self._account(run_as)
        if self._flags.prefix is not None:
            base = absolute_path(self._flags.prefix, self._session.machine.login, self._session.machine)
            if re.search("[:\n]", base):
                raise TaskError(f"The prefix {base} has a colon in it, which PATH cannot hold. Choose another.")
            return Scope("prefix", account, base)
        return Scope.system(account) if account.uid == 0 and self._flags.kind != "user" else Scope.user(account)

    def _account(self, name: str | None) -> Account:
        if name not in self._accounts:
            own = Scope.user(self._session.machine.account)
            self._accounts[name] = Account(**self._session.request("account", own, name=name))
        return self._accounts[name]


class Observer:
    def __init__(self, session: Session, store: Store) -> None:
        self._session, self._store = session, store
        self._hosts: dict[Scope, Host] = {}
        self.overlay = Overlay()

    def host(self, scope: Scope) -> Host:
        """Each user has a view of their own, so that nobody reads through root's eyes."""
        if scope not in self._hosts:

            def fetch(looks: list[Look]) -> dict[str, Any]:
                return self._session.request("look", scope, looks=[vars(look) for look in looks])

            view = View(fetch, self.overlay, scope.account.uid)
            supplies = _Supplies(self._session, scope, view, self._store)
            self._hosts[scope] = Host(self._session.machine, scope, view, supplies)
        return self._hosts[scope]

    def forget(self) -> None:
        self._hosts, self.overlay = {}, Overlay()


def run_program(session: Session, scope: Scope, program: Program, live: bool = False) -> Outcome:
    return Outcome(**session.request("run", scope, live=live, **vars(program)))


@dataclasses.dataclass(frozen=True)
class _Supplies:
    session: Session
    scope: Scope
    view: View
    store: Store

    def members(self, source: Source) -> list[Member]:
        if not source.remote:
            return self.store.members(source)
        path = absolute_path(source.location, self.scope.account, self.session.machine)
        kind = self.view.kind(path)
        if kind not in ("file", "directory"):
            raise TaskError(
                f"There is no file or folder {path} on this host, or {self.scope.account.name} cannot read it."
            )
        if source.checksum and not source.checksum.startswith("sha256:"):
            raise TaskError("A file on the host is checked with sha256 only. Give that checksum.")
        if source.checksum and (found := f"sha256:{self.view.sha256(path)}") != source.checksum:
            raise TaskError(wrong_checksum(path, found, source.checksum))
        described = self.session.request("index", self.scope, path=path, selection=vars(source.selection))["members"]
        if kind == "directory":
            return [Member.described(raw, host_file=f"{path}/{raw['name']}") for raw in described]
        return [Member.described(raw, host_file=path, member=raw["name"]) for raw in described]

    def wheels(self, project: str, index: Index) -> list[Wheel]:
        return self.store.wheels(project, index)

    def ask(self, program: Program) -> Outcome:
        return run_program(self.session, self.scope, program)
