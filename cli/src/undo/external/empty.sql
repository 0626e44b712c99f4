-- Makes the database what `create database` would, as far as this user may, so that a dump loads.
do $$
declare
    object record;
    public_oid oid := to_regnamespace('public');
begin
    for object in select extname from pg_extension where extname <> 'plpgsql' and pg_has_role(extowner, 'usage') loop
        execute format('drop extension if exists %I cascade', object.extname);
    end loop;
    for object in
        select 'event trigger' as kind, quote_ident(evtname) as name from pg_event_trigger
        union all select 'publication', quote_ident(pubname) from pg_publication
        union all select 'server', quote_ident(srvname) from pg_foreign_server
        union all select 'schema', quote_ident(nspname) from pg_namespace
            where nspname !~ '^(pg_|information_schema$|public$)'
    loop
        execute format('drop %s if exists %s cascade', object.kind, object.name);
    end loop;
    -- These belong to no schema. What comes with the server has an id below 16384.
    for object in
        select kind, (pg_identify_object(catalog, id, 0)).identity as name from (
            select 'foreign data wrapper', tableoid, oid from pg_foreign_data_wrapper
            union all select 'cast', tableoid, oid from pg_cast
            union all select 'language', tableoid, oid from pg_language
            union all select 'access method', tableoid, oid from pg_am
        ) as loose(kind, catalog, id)
        where id >= 16384 and not exists (
            select from pg_depend where (classid, objid) = (catalog, id) and deptype in ('e', 'i'))
    loop
        execute format('drop %s if exists %s cascade', object.kind, object.name);
    end loop;

    -- A dump has only the rights that differ from the built-in ones. Default privileges would
    -- also apply to all that is loaded.
    for object in
        with lists as (
            select '' as prefix, format('database %I', datname) as target, datacl as present,
                acldefault('d', datdba) as built_in
            from pg_database where datname = current_database() and datacl is not null
            union all
            select format('alter default privileges for role %s %s', defaclrole::regrole,
                    'in schema ' || nullif(defaclnamespace, 0)::regnamespace::text),
                case defaclobjtype when 'r' then 'tables' when 'S' then 'sequences' when 'f' then 'functions'
                    when 'T' then 'types' when 'n' then 'schemas' else 'large objects' end,
                defaclacl,
                case when defaclnamespace = 0
                    then acldefault(replace(defaclobjtype::text, 'S', 's')::"char", defaclrole) end
            from pg_default_acl where pg_has_role(defaclrole, 'usage')
        )
        select 1 as turn, format('%s revoke all on %s from %s cascade', prefix, target,
            coalesce(nullif(grantee, 0)::regrole::text, 'public')) as statement
        from lists, aclexplode(nullif(present, '{}'))
        union
        select 2, format('%s grant %s on %s to %s', prefix, privilege_type, target,
            coalesce(nullif(grantee, 0)::regrole::text, 'public'))
        from lists, aclexplode(built_in)
        order by turn
    loop
        execute object.statement;
    end loop;
    for object in
        select setrole::regrole::text as name from pg_db_role_setting join pg_database d on d.oid = setdatabase
        where datname = current_database() and setrole <> 0
    loop
        begin
            execute format('alter role %s in database %I reset all', object.name, current_database());
        exception when insufficient_privilege then
            -- A step with our login cannot have set it either.
            null;
        end;
    end loop;
    execute format('alter database %I connection limit -1', current_database());
    perform lo_unlink(oid) from pg_largeobject_metadata;
    execute format('alter database %I reset all', current_database());
    execute format('comment on database %I is null', current_database());

    -- A schema that is not ours, or that holds an extension which we could not make again, is only emptied.
    if exists (select from pg_namespace where oid = public_oid and not pg_has_role(nspowner, 'usage'))
        or exists (select from pg_extension where extnamespace = public_oid)
    then
        for object in
            select replace(what.type, 'statistics object', 'statistics') as kind, what.identity as name
            from pg_depend member, pg_identify_object(member.classid, member.objid, 0) what
            where member.refclassid = 'pg_namespace'::regclass and member.refobjid = public_oid
                and what.type not in ('extension', 'default acl')
                and not exists (
                    select from pg_depend part
                    where (part.classid, part.objid) = (member.classid, member.objid)
                        and part.objsubid = 0 and part.deptype in ('e', 'i'))
            order by member.objid desc
        loop
            execute format('drop %s if exists %s cascade', object.kind, object.name);
        end loop;
        return;
    end if;
    drop schema if exists public cascade;
    if current_setting('server_version_num')::int >= 150000 then
        create schema public authorization pg_database_owner;
        grant usage on schema public to public;
    else
        create schema public;
        grant all on schema public to public;
    end if;
    comment on schema public is 'standard public schema';
end $$;
