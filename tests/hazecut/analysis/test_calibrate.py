import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from hazecut.backup.archive import write_backup
from hazecut.backup.restore import restore_backup
from hazecut_core.analysis.calibration.calibrator import Calibrator
from hazecut_core.analysis.calibration_scores import compute_metrics
from hazecut_core.model.columns import to_epoch_seconds
from hazecut_core.model.time import DAY, HOUR
from hazecut_core.storage.factory import open_store
from hazecut_core.storage.queries.fits import read_current_fits, read_fits
from hazecut_core.storage.queries.series import read_analysis
from hazecut_stream.rebuild import update_derived_data
from tests.support.collocation import START, Collocation
from tests.support.hub import Device, ManualClock, run_processor, wait_until_settled, write_settings


@pytest.mark.parametrize(
    ("slope", "intercept", "expected"), [(1.2, 1, "pass"), (1.4, 0, "fail"), (1, 6, "fail")]
)
def test_epa_targets(slope, intercept, expected):
    reference = pl.Series([2.0, 5.0, 9.0, 14.0])
    metrics = compute_metrics(reference * slope + intercept, reference)
    assert (metrics["slope"], metrics["intercept"], metrics["epa"]) == (slope, intercept, expected)


def test_calibrate_scores_files_and_escapes_names(tmp_path, hazecut):
    network = Collocation([2, 2], days=20)
    network.add_reference("<b>", 1)
    network.build_readings().write_csv(tmp_path / "readings.csv")
    network.write_sensors_file(tmp_path / "sensors.csv")
    inputs = [tmp_path / "readings.csv", "--sensors", tmp_path / "sensors.csv"]
    hazecut("calibrate", *inputs, "--out", tmp_path / "out")
    row = pl.read_csv(tmp_path / "out/calibration.csv").row(0, named=True)
    assert (row["slope_before"], row["slope_after"]) == pytest.approx((2, 1), abs=0.1)
    assert (row["daily_epa_before"], row["daily_epa_after"], row["days"]) == ("fail", "pass", 14)
    page = (tmp_path / "out/calibration.html").read_text()
    assert (page.count("<svg"), "<b>" in page, "&lt;b&gt;" in page) == (6, False, True)


@pytest.mark.parametrize("backend", ["sqlite", "influx"])
def test_hub_equals_one_pass_with_a_late_reference_restart_and_restore(
    tmp_path, mosquitto, influx, hazecut, backend
):
    network = Collocation([1.5, 1.6], days=10, humidity=70, kappa=0.2)
    network.series["mast"], network.humidity_sensors = network.truth * np.nan, ["mast"]
    readings, expected, end = network.build_readings(), network.run_pipeline(), START + 10 * DAY
    options = {"store": influx.make_database_url()} if backend == "influx" else {}
    settings = write_settings(tmp_path / "hub", broker=mosquitto.url, **options)
    site = settings.sites[0]
    network.write_sensors_file(site.sensors)
    with site.sensors.open("a") as file:
        file.write("mast,23.97,120.97,weather\n")
    is_late = (pl.col("sensor") == "ref") & (to_epoch_seconds() >= START + 7.5 * DAY)
    clock = ManualClock(START + 9 * DAY - 2 * HOUR + 600)

    def assert_expected_results(store):
        actual = read_analysis(store, site.name).sensor_hours
        assert_frame_equal(actual, expected.sensor_hours.select(actual.columns), check_exact=True)
        assert read_fits(store, site.name) == expected.fits

    with open_store(settings) as store:
        start = START
        for stop in (clock.time, START + 9 * DAY + 3 * HOUR + 600, end + 600):
            clock.time = stop
            with run_processor(settings, store, clock), Device(mosquitto.port) as device:
                rows = readings.filter(~is_late, to_epoch_seconds().is_between(start, stop))
                device.publish_readings(rows)
                wait_until_settled(settings, stop - 600)
                if stop > end:
                    device.publish_readings(readings.filter(is_late))
                    wait_until_settled(settings, end)
            start = stop
        assert_expected_results(store)
        last = expected.sensor_hours.tail(3)
        calibrator = Calibrator(
            site.analysis, network.locations, read_current_fits(store, site.name, end - 1)
        )
        live = calibrator.apply(last, network.humidity[-1])
        assert live.labels.to_list() == ["reference", "fit", "network"]
        assert live.value.tolist() == last["value"].to_list()
        write_backup(settings, store, tmp_path / "backup.zip", clock())

    restored = write_settings(tmp_path / "restored")
    restore_backup(tmp_path / "backup.zip", restored.path, clock)
    with open_store(restored) as store:
        assert_expected_results(store)
        hazecut("calibrate", "--config", restored.path, "--out", tmp_path / "out")
        assert pl.read_csv(tmp_path / "out/calibration.csv")["status"].to_list() == ["used"]
        sensors_path = restored.sites[0].sensors
        sensors_path.write_text(sensors_path.read_text().replace("reference", ""))
        update_derived_data(restored, store, restored.sites[0], clock)
        assert read_fits(store, site.name) == []
        assert set(read_analysis(store, site.name).sensor_hours["calibration"]) == {""}
