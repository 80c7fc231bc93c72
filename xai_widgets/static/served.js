/*! xai-widgets, Copyright the xai-widgets contributors, BSD 3-Clause License.
The views include parts of D3, Copyright 2010-2026 Mike Bostock, ISC License: permission to use, copy, modify,
and/or distribute this software for any purpose with or without fee is hereby granted, provided that the above
copyright notice and this permission notice appear in all copies. It is provided "as is", without warranty.
The full texts are in the files LICENSE and NOTICE of xai-widgets. */
var r=t=>new Promise(e=>setTimeout(e,t));async function o(){let t=window;for(;!t.jupyterapp?.widgetManager;)await r(20);let e=t.jupyterapp.widgetManager;for(Object.defineProperty(e,"restoredStatus",{value:!1,configurable:!0});!e._restoredStatus;)await r(500);for(let a=0;a<40;a++)e._restored.emit(),await r(500);Reflect.deleteProperty(e,"restoredStatus"),e._restored.emit()}o();
