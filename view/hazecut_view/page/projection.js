// Web Mercator, as map tiles use it. A world point is {x, y}, each from 0 to 1, from the north-west.

const EQUATOR_KM = 40_075;
const RADIANS_PER_DEGREE = Math.PI / 180;

export const projectLocation = ({ lat, lon }) => ({
  x: lon / 360 + 0.5,
  y: 0.5 - Math.asinh(Math.tan(lat * RADIANS_PER_DEGREE)) / (2 * Math.PI),
});

export const unprojectPoint = ({ x, y }) => ({
  lat: Math.atan(Math.sinh((0.5 - y) * 2 * Math.PI)) / RADIANS_PER_DEGREE,
  lon: (x - 0.5) * 360,
});

/** Returns the length of one world unit at the latitude `lat`. */
export const computeWorldKm = (lat) => EQUATOR_KM * Math.cos(lat * RADIANS_PER_DEGREE);

/** Returns the signed difference `x - origin` the short way round the antimeridian. */
export const computeOffsetX = (x, origin) => x - origin - Math.round(x - origin);

export function computeDistanceKm(first, second) {
  const [from, to] = [projectLocation(first), projectLocation(second)];
  return Math.hypot(computeOffsetX(to.x, from.x), to.y - from.y) * computeWorldKm(first.lat);
}
