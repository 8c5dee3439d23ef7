"""Run the analysis: readings to frames, boundaries, episodes, types and events."""

from concurrent.futures import ThreadPoolExecutor

from hazecut.analysis.history import build_history
from hazecut.analysis.inputs import prepare_inputs, prepare_weather
from hazecut.analysis.options import AnalysisOptions
from hazecut.analysis.pollutant import process_gas_hours, restore_pm25, substitute_pollutant
from hazecut.analysis.result import Result
from hazecut.periods import parse_period
from hazecut_batch.cnn.models import find_model
from hazecut_batch.explanation.pipeline import explain_episodes
from hazecut_batch.types.pipeline import classify_episodes
from hazecut_core.analysis.calibration.corrections import check_corrections
from hazecut_core.analysis.episodes.segmentation import compute_mean_and_peak, split_episodes
from hazecut_core.analysis.pipeline import Pipeline
from hazecut_core.errors import HazecutError
from hazecut_core.model.explanation import PM25_SCALE, build_pm25_scale
from hazecut_core.model.quantities import GASES
from hazecut_core.model.time import HOUR
from hazecut_core.readers.files import Readings, get_time_span


def analyze_readings(
    readings: Readings,
    options: AnalysisOptions,
    first_day: str | None = None,
    last_day: str | None = None,
) -> Result:
    """Analyze `readings` from `first_day` to `last_day`: ISO 8601 local days, both included."""
    start, end = parse_period(first_day, last_day, None, readings.timezone)
    model = find_model(options.model)
    pollutant, measured = options.pollutant, readings
    if pollutant:
        readings = substitute_pollutant(measured, pollutant)
    means, area = prepare_inputs(readings, options, start, end)
    check_corrections(options.settings, readings.locations)
    # Polars releases the GIL, so its aggregations overlap with the single-threaded stages.
    with ThreadPoolExecutor(1) as pool:
        weather = pool.submit(prepare_weather, measured, start, end)
        if pollutant and pollutant.name in GASES:
            analysis = process_gas_hours(
                means, area, readings.locations, options.settings, pollutant
            )
        else:
            pipeline = Pipeline(area, readings.locations, options.settings)
            analysis = pipeline.process_hours(
                means, weather=weather.result() if pipeline.needs_weather else None
            )
    frames = analysis.frames
    if not len(frames.time):
        flags = analysis.sensor_hours["flag"].value_counts(sort=True)
        causes = ", ".join(f"{count:,} {flag}" for flag, count in flags.iter_rows())
        raise HazecutError(f"no hour has a sensor that can be used; sensor-hours: {causes}")
    boundary_times = [boundary.time for boundary in analysis.boundaries]
    spans = split_episodes(frames.time, *compute_mean_and_peak(frames), boundary_times)
    scale = build_pm25_scale(options.site.alerts.unhealthy) if options.site else PM25_SCALE
    particle_hours = analysis.sensor_hours
    if pollutant:
        scale, particle_hours = pollutant.scale, restore_pm25(particle_hours, measured, pollutant)
    with ThreadPoolExecutor(1) as pool:
        history = pool.submit(
            build_history, readings, analysis, spans, weather.result(), scale, particle_hours
        )
        typing = classify_episodes(
            frames,
            spans,
            area,
            readings.timezone,
            count=options.types,
            seed=options.seed,
            model=model,
            paper=options.paper,
            scale=scale,
        )
    explanation, typing = explain_episodes(history.result(), typing)
    first_hour, last_hour = get_time_span(means)
    return Result(
        options=options,
        area=area,
        locations=readings.locations,
        timezone=readings.timezone,
        period=(first_hour, last_hour + HOUR),
        analysis=analysis,
        spans=spans,
        typing=typing,
        explanation=explanation,
        weather=weather.result(),
        scale=scale,
        model=model,
        reading_notes=measured.format_report(),
    )
