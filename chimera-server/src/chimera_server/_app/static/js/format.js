// Numbers and times, as people read them.

const UNITS = { year: 31536000, month: 2592000, day: 86400, hour: 3600, minute: 60 };
const relative = new Intl.RelativeTimeFormat("en", { numeric: "always" });
const short = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

/** An amount with enough digits that a real cost never reads as zero. */
export function dollars(usd) {
  const digits = usd > 0 && usd < 0.1 ? Math.min(12, 1 - Math.floor(Math.log10(usd))) : 2;
  return `$${usd.toLocaleString("en", { minimumFractionDigits: 2, maximumFractionDigits: digits })}`;
}

export function compact(number) {
  return short.format(number);
}

export function counted(number, noun) {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}

export function capitalised(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** "3 hours ago" or "in 2 days", from seconds since the epoch. It counts time, not dates. */
export function fromNow(seconds) {
  const gap = seconds - Date.now() / 1000;
  const unit = Object.keys(UNITS).find((name) => Math.abs(gap) >= UNITS[name]);
  return unit ? relative.format(Math.trunc(gap / UNITS[unit]), unit) : "just now";
}

/** "Monday, Jan 4, 06:00 (Europe/Berlin)", from an ISO time on that zone's wall clock. */
export function wallClock(time, zone) {
  const parts = { weekday: "long", month: "short", day: "numeric" };
  const day = new Date(`${time.slice(0, 10)}T12:00`).toLocaleDateString("en", parts);
  return `${day}, ${time.slice(11, 16)} (${zone})`;
}

export function shortDay(day) {
  return new Date(`${day}T12:00`).toLocaleDateString("en", { month: "short", day: "numeric" });
}

const PROVIDERS = {
  deepseek: "DeepSeek",
  fireworks_ai: "Fireworks AI",
  lm_studio: "LM Studio",
  local: "The embedded model",
  openai: "OpenAI",
  openrouter: "OpenRouter",
  together_ai: "Together AI",
  xai: "xAI",
};

export function providerName(provider) {
  return PROVIDERS[provider] ?? capitalised(provider);
}
