// Package theme holds the colours and type that Headway's HTML pages share.
package theme

// Template defines "theme", for use in a style element. Parse it with the page.
const Template = `{{define "theme"}}:root {
  color-scheme: light dark;
  --page: #f5f6f8; --card: #fff; --ink: #1a2130; --soft: #5a6577; --rule: #e1e5eb; --well: #f3f5f8;
  --red: #c22f3e; --amber: #a86200; --green: #1b7f4d; --blue: #2563c9; --violet: #7a45c4;
  --mono: ui-monospace, SFMono-Regular, Menlo, Consolas, "DejaVu Sans Mono", monospace;
}
@media (prefers-color-scheme: dark) {
  :root {
    --page: #10141b; --card: #191f29; --ink: #e6eaf0; --soft: #9aa5b5; --rule: #2c3543; --well: #121720;
    --red: #ff7b86; --amber: #f0ad4e; --green: #56cf92; --blue: #74a8ff; --violet: #bd97f7;
  }
}
* { box-sizing: border-box; }
body { margin: 0; background: var(--page); color: var(--ink); font: 15px/1.5 system-ui, -apple-system, "Segoe UI", Helvetica, Arial, sans-serif; }{{end}}`
