"""The decaying sums from which collocated sensors are fitted and validated, one day at a time.

A day first scores the models of the days before it, and then trains them, so every score is from
held-out data. Sums decay with paired hours and not with time: without a reference, a fit stays.
"""

import msgspec
import numpy as np

from hazecut_core.analysis.calibration import model
from hazecut_core.analysis.calibration.records import NETWORK, Fit, Status
from hazecut_core.analysis.calibration.screening import find_implausible_days, find_usable_hours
from hazecut_core.analysis.levels import to_log
from hazecut_core.analysis.state import Floats, Mask, StateArrays, remap_columns
from hazecut_core.model.time import HOUR

MIN_TRAINING_HOURS, MIN_VALIDATION_HOURS = 48, 72

_TRAINING_HALF_LIFE_HOURS, _VALIDATION_HALF_LIFE_HOURS = 21 * 24, 7 * 24
_PRIOR_HOURS, _NETWORK_PRIOR_SHARE = 36.0, 0.5
# A day that the raw value wins by this ratio of squared errors discounts earlier days further, so
# that a fit is withdrawn within days of a change in the sensor.
_LOSS_RATIO, _LOSS_DECAY = 4.0, 0.25
# One sensor whose raw value is further than this from the other sensors' does not represent them.
_MAX_PEER_LOG_RATIO = float(np.log(1.7))
_HUBER_SIGMAS, _MIN_VARIANCE = 3.0, 0.01
_MIN_CORRELATION, _MIN_HELD_OUT_CORRELATION, _MAX_GAIN = 0.3, 0.4, 5.0

_HOUR_STARTS = np.arange(24) * HOUR
_COLUMN_COUNT = model.TERM_COUNT + 1
# Per sensor. The keys are stored names.
_SHAPES = {
    "moments": (_COLUMN_COUNT, _COLUMN_COUNT),
    "histogram": (len(model.BIN_EDGES),),
    "hours": (4,),  # Trained, discarded, validated, and validated for the network fit.
    "errors": (3,),  # Squared, of the raw value, the formula and the fit.
    "network_errors": (2,),  # Squared, of the raw value and the fit to all other sensors.
    "peer_ratio": (2,),  # Hours, and the log ratio to the median of sensors without a reference.
    "held_out_moments": (3, 3),  # Of 1, √prediction and √reference.
    "models": (2, model.PARAMETER_COUNT),  # Its own, and the fit to all other sensors.
}


class CollocationStatistics(msgspec.Struct):
    """Saved in checkpoints: the field names are fixed. `sums` has one row per sensor."""

    sensors: list[str] = []
    sums: StateArrays = {}
    statuses: list[Status] = []
    network_model: tuple[float, ...] = ()
    network_status: Status = "learning"

    def set_sensors(self, sensors: list[str], reset: set[str]) -> None:
        """Keep one row for each of `sensors`. A new sensor, or one in `reset`, starts from zero."""
        rows = {sensor: row for row, sensor in enumerate(self.sensors) if sensor not in reset}
        previous_rows = np.array([rows.get(sensor, -1) for sensor in sensors], np.intp)
        for name, shape in _SHAPES.items():
            columns = remap_columns(self.sums.get(name, np.zeros((0, *shape))).T, previous_rows)
            self.sums[name] = np.ascontiguousarray(columns.T)
        self.sensors = sensors

    def add_day(
        self, raw: Floats, formula: Floats, growth: Floats, reference: Floats, peers: Floats
    ) -> None:
        """Score and train on arrays of `sensors` × 24 hours, which are NaN where unpaired."""
        hours, models = self.sums["hours"], self.sums["models"]
        is_usable = find_usable_hours(raw, reference)
        is_paired, bins = ~np.isnan(reference), model.BIN_EDGES[:-1].searchsorted(raw)
        raw, formula, reference = np.where(is_usable, [raw, formula, reference], 0)
        predicted, network = model.predict_pm25(models.T[..., None], raw, growth, _HOUR_STARTS)
        variance = models[:, 0, model.VARIANCE] + _MIN_VARIANCE
        has_model = hours[:, 0] >= MIN_TRAINING_HOURS
        is_implausible = find_implausible_days(raw, predicted, reference, is_usable, variance)
        is_usable &= ~(has_model & is_implausible)[:, None]

        is_scored = is_usable & has_model[:, None]
        is_network_scored = is_usable & (models[:, 1, model.SHARE, None] > 0)
        squares = (np.stack([raw, formula, predicted, network], axis=2) - reference[..., None]) ** 2
        roots = np.sqrt(np.stack([np.ones(raw.shape), predicted, reference], axis=2))
        has_peers = peers >= 0
        peer_ratio = to_log(raw) - to_log(np.where(has_peers, peers, 0))
        day_errors = (squares * is_scored[..., None]).sum(axis=1)
        has_lost = day_errors[:, 2] > _LOSS_RATIO * day_errors[:, 0]
        self.sums["errors"][has_lost] *= _LOSS_DECAY
        for name, values, mask in (
            ("errors", squares[..., :3], is_scored),
            ("network_errors", squares[..., ::3], is_network_scored),
            ("peer_ratio", np.stack([has_peers, peer_ratio], axis=2), is_usable & has_peers),
            ("held_out_moments", roots[..., None] * roots[..., None, :], is_scored),
        ):
            day_sums = np.einsum("sh,sh...->s...", mask.astype(np.float64), values)
            self._accumulate_sums(name, day_sums, mask, _VALIDATION_HALF_LIFE_HOURS)

        limit = np.where(has_model, _HUBER_SIGMAS * np.sqrt(variance), 1e9)[:, None]
        weights = is_usable * limit / np.maximum(np.abs(roots[..., 2] - roots[..., 1]), limit)
        growth = np.where(np.isnan(growth), models[:, 0, model.MEAN_GROWTH, None], growth)
        terms = model.build_terms(raw, growth, reference)
        moments = (terms * weights[..., None]).swapaxes(1, 2) @ terms
        histogram = np.zeros(self.sums["histogram"].shape)
        # A peak that the reference did not confirm is not fitted, but is within the known range.
        is_counted = is_paired & is_usable.any(axis=1, keepdims=True)
        np.add.at(histogram, (np.arange(len(raw))[:, None], bins), is_counted)
        self._accumulate_sums("moments", moments, is_usable, _TRAINING_HALF_LIFE_HOURS)
        self._accumulate_sums("histogram", histogram, is_usable, _TRAINING_HALF_LIFE_HOURS)
        counts = np.sum([is_usable, is_usable, is_scored, is_network_scored], axis=2)
        counts[1] = is_paired.sum(axis=1) - counts[0]
        hours += counts.T

    def refit_models(self) -> None:
        """Update each sensor's model and status, and the network's, from the sums."""
        moments, histogram = self.sums["moments"], self.sums["histogram"]
        sensor_count = len(self.sensors)
        is_related = _is_correlated(moments, model.ROOT, model.TARGET, _MIN_CORRELATION)
        is_member = is_related & (self.sums["hours"][:, 0] >= MIN_TRAINING_HOURS)
        # Rows: each sensor alone, the members without each sensor, and all members.
        identity = np.eye(sensor_count)
        pools = np.vstack([identity, is_member * (1 - identity), is_member])
        pooled = (pools @ moments.reshape(sensor_count, _COLUMN_COUNT**2)).reshape(
            -1, _COLUMN_COUNT, _COLUMN_COUNT
        )
        prior_hours = _PRIOR_HOURS + _NETWORK_PRIOR_SHARE * pooled[:, 0, 0]
        prior_hours[:sensor_count] = _PRIOR_HOURS
        models = model.fit_models(pooled, pools @ histogram, prior_hours)
        # A network fit makes 3/4 of its correction with one member, and more with each other.
        models[sensor_count:, model.SHARE] = 1 - 1 / (3 * pools[sensor_count:].sum(axis=1) + 1)
        self.sums["models"] = np.stack([models[:sensor_count], models[sensor_count:-1]], axis=1)
        self.statuses = self._compute_statuses(is_related)
        self.network_status = self._compute_network_status(is_member)
        self.network_model = tuple(models[-1].tolist()) if self.network_status == "used" else ()

    def list_fits(self, time: int, references: dict[str, str]) -> list[Fit]:
        """Return the network's fit and each sensor's, dated `time` (Unix seconds)."""
        counts = self.sums["hours"][:, :2].astype(int)
        trained, discarded = counts.sum(axis=0).tolist()
        fits = [Fit(time, NETWORK, "", self.network_status, trained, discarded, self.network_model)]
        for sensor, status, (trained, discarded), parameters in zip(
            self.sensors, self.statuses, counts.tolist(), self.sums["models"][:, 0], strict=True
        ):
            used = tuple(parameters.tolist()) if status == "used" else ()
            fits.append(Fit(time, sensor, references[sensor], status, trained, discarded, used))
        return fits

    def _accumulate_sums(self, name: str, day_sums: Floats, mask: Mask, half_life: float) -> None:
        decayed = self.sums[name].T * 0.5 ** (mask.sum(axis=1) / half_life)
        self.sums[name] = np.ascontiguousarray(decayed.T + day_sums)

    def _compute_statuses(self, is_related: Mask) -> list[Status]:
        errors, gain = self.sums["errors"], self.sums["models"][:, 0, model.GAIN]
        is_related = is_related & (gain < _MAX_GAIN) & (gain > 1 / _MAX_GAIN)
        is_related &= _is_correlated(self.sums["held_out_moments"], 1, 2, _MIN_HELD_OUT_CORRELATION)
        statuses = np.where(errors[:, 2] < errors[:, :2].min(axis=1), "used", "no gain")
        statuses = np.where(is_related, statuses, "unrelated")
        is_validated = self.sums["hours"][:, 2] >= MIN_VALIDATION_HOURS
        result: list[Status] = np.where(is_validated, statuses, "learning").tolist()
        return result

    def _compute_network_status(self, is_member: Mask) -> Status:
        """The fit must have helped, in total and at most members, when each was left out."""
        if "used" not in self.statuses:
            return "no gain" if "no gain" in self.statuses else "learning"
        peer_hours, peer_ratio = self.sums["peer_ratio"][is_member].T
        if len(peer_hours) == 1 and abs(peer_ratio[0]) > _MAX_PEER_LOG_RATIO * peer_hours[0]:
            return "unrelated"
        is_tested = is_member & (self.sums["hours"][:, 3] >= MIN_VALIDATION_HOURS)
        raw_errors, fit_errors = self.sums["network_errors"][is_tested].T
        gains = raw_errors - fit_errors
        carries_over = not len(gains) or (gains.sum() > 0 and (gains > 0).mean() > 0.5)
        return "used" if carries_over else "no gain"


def _is_correlated(moments: Floats, first: int, second: int, minimum: float) -> Mask:
    """Test the correlation of two columns of each matrix of `moments`, whose column 0 is 1."""
    centered = moments * moments[:, :1, :1] - moments[:, :, :1] * moments[:, :1]
    variances = np.abs(centered[:, first, first] * centered[:, second, second])
    is_correlated: Mask = centered[:, first, second] > minimum * np.sqrt(variances)
    return is_correlated
