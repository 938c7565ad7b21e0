// The console's routes.

export class ApiError extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** A template tag that escapes each value as one segment of a path. */
export const path = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

/** The response, or an ApiError whose message can be shown. */
export async function request(method, route, body, options) {
  let response;
  try {
    const headers = { "Content-Type": "application/json" };
    response = await fetch(`console/api/${route}`, {
      method,
      headers,
      body: JSON.stringify(body),
      ...options,
    });
  } catch {
    throw new ApiError("The server cannot be reached. Check that it is running, then try again.", 0);
  }
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({}));
  throw new ApiError(error ?? `The server answered HTTP ${response.status}.`, response.status);
}

const json =
  (method) =>
  async (...args) =>
    (await request(method, ...args)).json();
export const server = {
  get: json("GET"),
  post: json("POST"),
  put: json("PUT"),
  patch: json("PATCH"),
  delete: json("DELETE"),
};

export const socketUrl = (route) => new URL(`console/api/${route}`, location).href.replace(/^http/, "ws");
