import pytest
from messages import BALL, messages

import privopt as po
from privopt.privacy.accounting.budget import epsilon_for
from privopt.privacy.splitting import split_budget

CHATS = messages(300)


@pytest.mark.parametrize("part", [0.01, 0.4, 0.99])
@pytest.mark.parametrize(
    "budget",
    [
        {"epsilon": 1, "delta": 1e-6},
        {"epsilon": 1, "delta": 1e-9, "ledger": "a.ledger"},
        {"share": 0.5, "ledger": "a.ledger"},
    ],
)
def test_the_noise_of_both_releases_meets_the_whole(part, budget, tmp_path, monkeypatch, seeded):
    monkeypatch.chdir(tmp_path)
    po.Ledger.create("a.ledger", epsilon=3, delta=1e-5)
    split = split_budget(part, "", **budget)
    model = po.KMeans(3, domain=BALL, columns="embedding", person="user", **split.first).fit(CHATS)
    words = po.query.keywords(CHATS, "message", by=model, person="user", **split.second)
    both = split.statement(model.statement_, words.statement)
    # Every step is Gaussian. That of partition selection states its ε as the same ratio.
    rho = sum((step.sensitivity / step.scale) ** 2 / 2 for step in both.steps)
    assert 0.99 * both.epsilon < epsilon_for(rho, 0.99 * both.delta) <= both.epsilon
    assert both.delta == words.statement.delta == budget.get("delta", 1e-5)
    assert split.part == pytest.approx(part, rel=0.01)


@pytest.mark.parametrize("budget", [{"epsilon": 1}, {"rho": 1}])
def test_a_budget_without_delta_is_refused(budget):
    with pytest.raises(po.InputError, match="the remedy"):
        split_budget(0.5, "the remedy", **budget)
