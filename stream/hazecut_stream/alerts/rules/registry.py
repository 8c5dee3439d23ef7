"""The registered alert rules, and the policy of each kind that they raise."""

from msgspec import Struct, field

from hazecut_stream.alerts.rules.base import KindPolicy, Rule
from hazecut_stream.alerts.rules.boundary import BoundaryRule
from hazecut_stream.alerts.rules.clock import ClockRule
from hazecut_stream.alerts.rules.disk import DiskRule
from hazecut_stream.alerts.rules.early_warning import EarlyWarningRule
from hazecut_stream.alerts.rules.exceedance import ExceedanceRule
from hazecut_stream.alerts.rules.forecast import ForecastRule
from hazecut_stream.alerts.rules.local_smoke import LocalSmokeRule
from hazecut_stream.alerts.rules.silence import SilenceRule
from hazecut_stream.alerts.rules.suspect import SuspectSensorRule


class RuleSet(Struct):
    """One field per rule, in evaluation order. The encoded name keys the rule's saved state."""

    boundary: BoundaryRule = field(default_factory=BoundaryRule, name="boundaries")
    exceedance: ExceedanceRule = field(default_factory=ExceedanceRule, name="air")
    early: EarlyWarningRule = field(default_factory=EarlyWarningRule)
    local: LocalSmokeRule = field(default_factory=LocalSmokeRule)
    silence: SilenceRule = field(default_factory=SilenceRule)
    suspect: SuspectSensorRule = field(default_factory=SuspectSensorRule, name="suspicion")
    clock: ClockRule = field(default_factory=ClockRule)
    disk: DiskRule = field(default_factory=DiskRule)
    forecast: ForecastRule = field(default_factory=ForecastRule)

    def list_rules(self) -> list[Rule]:
        return [getattr(self, name) for name in RuleSet.__struct_fields__]


KIND_POLICIES: dict[str, KindPolicy] = {
    kind: policy for rule in RuleSet().list_rules() for kind, policy in rule.KINDS.items()
}
