"""`wakeline usage` and `wakeline budget`: show spending, and limit it."""

from dataclasses import dataclass
from typing import Annotated, Any

import typer

from wakeline.cli.admin import AdminOptions, v1
from wakeline.cli.options import INSPECT, AsJson, OnlyAgent, expand, folded, option
from wakeline.cli.output import Columns, Row, print_json, print_rows, print_table, say
from wakeline.cli.senders import sender_path
from wakeline.common.money import dollars
from wakeline.errors import BadRequest

app = typer.Typer()
budgets = typer.Typer(help="Limit what agents, bindings and people may spend.", no_args_is_help=True)

_USER = "user:"


def _limit(name: str, help: str) -> Any:
    return option(name, f"{help} `none` lifts the limit.", "Limits", metavar="N")


@dataclass
class LimitOptions:
    turns_per_day: Annotated[str | None, _limit("turns-per-day", "Turns in a day.")] = None
    tokens_per_day: Annotated[str | None, _limit("tokens-per-day", "Input and output tokens in a day.")] = None
    usd_per_day: Annotated[str | None, _limit("usd-per-day", "Dollars in a day.")] = None
    tokens_per_turn: Annotated[str | None, _limit("tokens-per-turn", "A turn is stopped at this many tokens.")] = None
    usd_per_turn: Annotated[str | None, _limit("usd-per-turn", "A turn is stopped at this many dollars.")] = None


@dataclass
class OwnerOptions(AdminOptions):
    each_sender: Annotated[bool, option("each-sender", "The budget that each of the binding's senders has.")] = False
    sender: Annotated[str | None, option("sender", "One sender's own, by the provider's id.", metavar="ID")] = None

    def change(self, owner: str, budget: dict[str, str | None] | None) -> Row | None:
        """Returns the budget as it then is."""
        agent, _, binding = owner.partition("/")
        if (self.each_sender or self.sender is not None) and not binding:
            raise BadRequest("A sender's budget belongs to a binding, so name it as AGENT/BINDING")
        if self.each_sender and self.sender is not None:
            raise BadRequest("Give --each-sender or --sender, not both")
        field = "sender_budget" if self.each_sender else "budget"
        if self.sender is not None:
            changed = self.request("PATCH", sender_path(agent, binding, self.sender), {field: budget})
        elif binding:
            path = v1("agents", agent, "signal-bindings", binding)
            changed = self.request("PATCH", path, {field: budget})["signal_binding"]
        elif owner.startswith(_USER):
            changed = self.request("PATCH", v1("users", owner.removeprefix(_USER)), {field: budget})["user"]
        else:
            changed = self.request("PATCH", v1("agents", agent), {field: budget})["agent"]
        saved: Row | None = changed[field]
        return saved


Owner = Annotated[str, typer.Argument(metavar="AGENT[/BINDING]", help="Whose budget it is; a person's is user:UUID.")]

_AMOUNTS: Columns = {
    "turns": lambda row: f"{row['turns']:,}",
    "input tokens": lambda row: f"{row['input_tokens']:,}",
    "output tokens": lambda row: f"{row['output_tokens']:,}",
    "cost": lambda row: dollars(row["cost_usd"]),
}


@app.command(rich_help_panel=INSPECT)
@expand
def usage(
    server: AdminOptions,
    by: Annotated[str, option("by", "What each row is.", metavar="day|agent|binding|channel|person")] = "day",
    days: Annotated[int, option("days", "How many days to cover.")] = 30,
    until: Annotated[str | None, option("until", "The last day; by default today.", metavar="YYYY-MM-DD")] = None,
    agent: OnlyAgent = None,
    binding: Annotated[str | None, option("binding", "Only this binding of the agent.", metavar="NAME")] = None,
    limit: Annotated[int, option("limit", "At most this many rows, unless they are days.")] = 100,
    as_json: AsJson = False,
) -> None:
    """Show turns, tokens and cost by day, agent, binding, channel or person."""
    chosen = {"by": by, "days": str(days), "until": until, "agent": agent, "binding": binding, "limit": str(limit)}
    report = server.request("GET", v1("usage"), **chosen)
    if as_json:
        print_json(report)
        return
    columns: Columns = {report["by"]: "name"}
    if report["by"] in ("channel", "person"):
        columns = {**columns, **({"id": "id"} if report["by"] == "person" else {}), "through": _owner}
    rows = [row for row in report["usage"] if row["turns"] or row["tokens"] or row["cost_usd"]]
    print_table(rows, {**columns, **_AMOUNTS}, "Nothing was spent.")
    total, more = report["total"], " There are more rows; raise --limit." if report["more"] else ""
    spent = f"turns {total['turns']:,}, tokens {total['tokens']:,}, cost {dollars(total['cost_usd'])}"
    say(f"In all, from {report['since']} to {report['until']} ({report['timezone']}): {spent}.{more}", err=True)


@budgets.command("list")
@expand
def list_budgets(server: AdminOptions, agent: OnlyAgent = None, as_json: AsJson = False) -> None:
    """List the budgets, with how much of each is used today."""
    columns: Columns = {
        "of": lambda row: _USER + row["user_uuid"] if row["scope"] == "person" else _owner(row),
        "sender": lambda row: "(each)" if row["scope"] == "each_sender" else row["sender_id"] or row.get("user_name"),
        "limits": lambda row: _describe(row["budget"]),
        "used": lambda row: None if row["used"] is None else f"{row['used']:.0%}",
        "waiting": "waiting",
    }
    found = server.request("GET", v1("budgets"), agent=agent)["budgets"]
    print_rows(found, columns, "There is no budget; `wakeline budget set AGENT --usd-per-day 20` sets one.", as_json)


@budgets.command("set")
@expand
def set_budget(owner: Owner, limits: LimitOptions, options: OwnerOptions) -> None:
    """Change the limits that are given, and keep the others. Turns for which there is then room start at once."""
    given = {name: typed for name, typed in vars(limits).items() if typed is not None}
    if not given:
        raise BadRequest("Give a limit, such as --turns-per-day 200 or --usd-per-day 20")
    saved = options.change(owner, {name: None if folded(it) in ("", "none") else it for name, it in given.items()})
    say(f"The budget is now: {_describe(saved)}." if saved else "There is now no budget.")


@budgets.command("remove")
@expand
def remove_budget(owner: Owner, options: OwnerOptions) -> None:
    """Lift all the limits of a budget."""
    options.change(owner, None)
    say("Removed.")


def _owner(row: Row) -> str:
    return "/".join(filter(None, (row["agent_uid"], row["binding_name"])))


def _describe(budget: Row) -> str:
    return ", ".join(f"{name}={limit:.15g}" for name, limit in budget.items())
