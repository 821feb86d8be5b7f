from rocdl_build.cli.entry import main

raise SystemExit(main())
