"""The application's webhooks: accounts are renamed and installed again, and repositories move."""

import time

from tests.db.soak.history import Account, Change, Home, Repository
from tests.support.application import statements

TENANTS = 12
# The first few are users, and 0117 and 0118 apply to those of them that are suspended.
_USERS, _SUSPENDED = 6, 3
# Or each buyer would pass for its seller's reinstall, and in time one hold would keep every file.
_AGE = "update installations set created_at = now() - interval '30 days' where id = %s"


class Accounts:
    def __init__(self, writer, history, chance):
        self._writer, self._history, self._chance = writer, history, chance
        self.repositories = []
        accounts = [
            self._install(n, "User" if n < _USERS else "Organization", f"Tenant-{n}")
            for n in range(TENANTS)
        ]
        for account in accounts[:_SUSPENDED]:
            self._uninstall(account)
        # One for each tenant. New artifacts go to these.
        self.active = [self._add_repository(account) for account in accounts]

    def rename(self):
        account = self._chance.choice(self.active).account
        if login := account.login:
            logins = [self._new_login(account), login.swapcase(), ""]
            self._rename(account, self._chance.choice(logins))
            if not account.login:
                self._rename_later(account, self._chance.choice([login, logins[0]]))

    def transfer(self):
        """The giver starts a new repository, or in time every tenant would own every file."""
        giving, receiving = self._chance.sample(range(TENANTS), 2)
        giver = self.active[giving].account
        if self._move(self.active[giving], self.active[receiving].account):
            self.active[giving] = self._add_repository(giver)

    def reinstall(self):
        former = self._chance.choice(self.active[_SUSPENDED:]).account
        if former.login:
            self._uninstall(former)
            account = self._install(former.tenant, former.type, former.login)
            # It is the same account, so a hold on a former login must reach it too.
            account.names = dict.fromkeys(former.names, time.time()) | account.names
            for repository in self.repositories:
                if repository.account is former:
                    self._move(repository, account)

    def _new_login(self, account):
        return f"Tenant-{account.tenant}-{self._chance.getrandbits(32)}"

    def _install(self, tenant, account_type, login):
        account = Account(tenant, account_type)
        statements.upsert_installation(self._writer.connection, account.id, login, account_type)
        self._writer.connection.execute(_AGE, [account.id])
        self._note_login(account, login)
        return account

    def _uninstall(self, account):
        with self._writer.attempt() as connection:
            statements.uninstall(connection, account.id)
            account.suspended = True

    def _rename(self, account, login):
        logins = {account.login.lower(), login.lower()}
        change = Change(
            names={login.lower()} - {""},
            repositories={
                repository
                for repository in self.repositories
                if any(home.account.tenant == account.tenant for home in repository.homes)
            },
            logins=logins if len(logins) > 1 else set(),
        )
        with self._writer.attempt(change) as connection:
            statements.upsert_installation(connection, account.id, login, account.type)
            self._note_login(account, login)

    def _rename_later(self, account, login):
        def rename():
            self._rename(account, login)
            if not account.login:
                self._writer.later(rename)

        self._writer.later(rename)

    def _note_login(self, account, login):
        account.login = login
        if (name := login.lower()) and name not in account.names:
            account.names[name] = time.time()
            self._history.names_by_tenant[account.tenant].append(name)

    def _add_repository(self, account):
        repository, connection = Repository([Home(account, time.time())]), self._writer.connection
        statements.upsert_repository(connection, repository.id, account.id, account.login)
        statements.add_run(connection, repository.run_id, repository.id)
        self.repositories.append(repository)
        return repository

    def _move(self, repository, account):
        with self._writer.attempt(Change(set(account.names), {repository})) as connection:
            statements.upsert_repository(connection, repository.id, account.id, account.login)
            repository.homes.append(Home(account, time.time()))
        return repository.account is account
